"""A training job starts without the libraries that it does not need, and loses nothing by that."""

import subprocess
import sys

import pytest
from botocore.loaders import Loader

from traingate import jobs
from traingate.jobs.service_model import runtime_shapes, service_shapes

CHECK_A_REQUEST = """
import sys, traingate.cli.run
from traingate.jobs import build_request
from traingate.jobs.training.request import with_defaults
from traingate.jobs.training.rules import validate_request
validate_request(with_defaults(build_request("image", output="out")))
print(*sys.modules)
"""


def test_a_training_request_needs_neither_botocore_nor_the_other_kinds_of_job():
    imported = set(subprocess.check_output([sys.executable, "-c", CHECK_A_REQUEST], text=True).split())
    assert "traingate.jobs.service_model" in imported
    assert not imported & {
        "botocore",
        *(f"traingate.jobs.{it}" for it in ("hosting", "processing", "transform")),
    }


def test_every_public_name_is_there_and_no_other():
    assert [getattr(jobs, name).__name__ for name in jobs.__all__] == jobs.__all__
    assert set(jobs.__all__) <= set(dir(jobs))
    assert not hasattr(jobs, "start_tuning_job")


@pytest.mark.parametrize(
    ("shapes", "service"), [(service_shapes, "sagemaker"), (runtime_shapes, "sagemaker-runtime")]
)
def test_the_shapes_are_those_that_botocore_loads(shapes, service):
    assert shapes() == Loader().load_service_model(service, "service-2")["shapes"]
