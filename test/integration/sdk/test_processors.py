"""SDK v2's processors on our LocalSession."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from sagemaker.exceptions import UnexpectedStatusException
from sagemaker.processing import FrameworkProcessor, ProcessingInput, ProcessingOutput, Processor
from sagemaker.pytorch import PyTorch

from support.jobs import write_files
from traingate.errors import UsageError
from traingate.sdk import LocalSession

IN, OUT = "/opt/ml/processing/in", "/opt/ml/processing/out"
SCRIPT_PROCESSOR = f"""
import os, sys
sys.addaudithook(lambda event, _: event == "socket.getaddrinfo" and os._exit(9))
from traingate.sdk import LocalSession
from sagemaker.processing import ProcessingInput, ProcessingOutput, ScriptProcessor

ScriptProcessor(None, sys.argv[1], ["sh"], 1, "local", sagemaker_session=LocalSession()).run(
    "code.sh", [ProcessingInput("data", {IN!r})], [ProcessingOutput({OUT!r}, "result")], arguments=["word"]
)
"""


@pytest.fixture
def processor(session, base_image):
    return lambda script, session=session: Processor(
        "SageMakerRole", base_image, 1, "ml.m5.large", ["sh", "-c", script], sagemaker_session=session
    )


def test_local_paths_need_no_bucket_role_credentials_or_network(base_image, job_scratch, tmp_path):
    write_files(tmp_path, {"data/a": "A", "code.sh": f"echo said $1; cp {IN}/a {OUT}/b; echo spoilt >{IN}/a"})
    bare = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT_PROCESSOR, base_image],
        env={**bare, "HOME": str(tmp_path)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "algo-1 | said word" in done.stdout
    assert [(tmp_path / name).read_text() for name in ("result/b", "data/a")] == ["A", "A"]


def test_a_framework_processor_gets_its_source_dir_and_dependencies(session, base_image, tmp_path):
    write_files(
        tmp_path, {"src/go.sh": f"cat beside lib/util >{OUT}/both", "src/beside": "1", "lib/util": "2"}
    )
    session.config = {"local": {"local_code": True}}
    processor = FrameworkProcessor(
        PyTorch, "2.6", None, 1, "local", image_uri=base_image, command=["sh"], sagemaker_session=session
    )
    processor.run("go.sh", "src", ["lib"], outputs=[ProcessingOutput(OUT, output_name="made")])
    made = Path(processor.latest_job.outputs[0].destination.removeprefix("file://"))
    assert made == tmp_path / "traingate-output" / processor.latest_job.name / "made"
    assert (made / "both").read_text() == "12"
    assert sorted(os.listdir("src")) == ["beside", "go.sh"]


def test_a_failure_is_the_sdks_own_exception(processor, capsys):
    job = processor("echo log line; echo why >/opt/ml/output/message; exit 3")
    with pytest.raises(UnexpectedStatusException, match=r"(?s)why.*exit code 3\n  log line"):
        job.run(logs=False)
    assert job.latest_job.describe()["ExitMessage"].strip() == "why"
    assert "log line" not in capsys.readouterr().out
    with pytest.raises(UsageError, match="nowhere does not exist"):
        job.run([ProcessingInput("nowhere", IN)])


def test_a_job_can_run_in_the_background_and_be_stopped(processor, session):
    job = processor("trap exit INT TERM; echo ready; while :; do sleep 0.05; done")
    job.run(wait=False, logs=False, job_name="background")
    assert session.job("background").wait_for_log("ready", 120)
    with pytest.raises(UsageError, match="already exists") as raised:
        job.run(job_name="background")
    assert raised.value.response["Error"]["Code"] == "ResourceInUse"
    job.latest_job.stop()
    job.latest_job.wait()
    assert job.latest_job.describe()["ProcessingJobStatus"] == "Stopped"


def test_a_named_default_bucket_gets_the_outputs_that_name_no_place(processor, fake_aws):
    session = LocalSession(default_bucket="processing")
    session.s3_client.create_bucket(Bucket="processing")
    processor(f"touch {OUT}/made", session).run(outputs=[ProcessingOutput(OUT)], job_name="job")
    listed = session.s3_client.list_objects_v2(Bucket="processing")["Contents"]
    assert [item["Key"] for item in listed] == ["job/output/output-1/made"]
