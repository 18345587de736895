"""A training job starts without the libraries that it does not need, and loses nothing by that."""

import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import botocore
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


def test_the_shapes_are_found_in_a_botocore_whose_files_are_not_packed(tmp_path):
    installed = Path(botocore.__file__).parent
    copy = shutil.copytree(installed, tmp_path / "botocore", ignore=shutil.ignore_patterns("data"))
    model = Path("data/sagemaker-runtime/2017-05-13/service-2.json")
    (copy / model).parent.mkdir(parents=True)
    (copy / model).write_bytes(gzip.decompress((installed / f"{model}.gz").read_bytes()))
    program = (
        "import json, sys; from traingate.jobs.service_model import runtime_shapes;"
        "print(json.dumps([runtime_shapes(), sys.modules['botocore'].__path__]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path)
    assert json.loads(printed) == [runtime_shapes(), [str(copy)]]
