"""SDK v2's estimators on our LocalSession."""

import json
import os
import signal
import subprocess
import sys

import pytest
from sagemaker.estimator import Estimator
from sagemaker.exceptions import UnexpectedStatusException
from sagemaker.inputs import TrainingInput
from sagemaker.instance_group import InstanceGroup
from sagemaker.tensorflow import TensorFlow

from support.jobs import files_in, write_files
from traingate.errors import UsageError
from traingate.jobs import JobOptions
from traingate.sdk import LocalSession

FIT_IN_A_PROGRAM = """
import sys
from traingate.sdk import LocalSession
from sagemaker.estimator import Estimator

def fit(script):
    Estimator(sys.argv[1], "SageMakerRole", 1, "local", environment={"SCRIPT": script},
              sagemaker_session=LocalSession()).fit()
"""


@pytest.fixture
def estimator(shell_image, job_scratch, tmp_path):
    def make(script, kind=Estimator, **settings):
        defaults = {"instance_type": "local", "instance_count": 1, "output_path": f"file://{tmp_path}/out"}
        settings = {**defaults, "sagemaker_session": LocalSession(), **settings}
        return kind(image_uri=shell_image, role="SageMakerRole", environment={"SCRIPT": script}, **settings)

    return make


def saved(estimator):
    return files_in(estimator.model_data.removeprefix("file://"))


def test_it_needs_no_credentials_region_or_network(shell_image, job_scratch, tmp_path):
    spy = "import sys; sys.addaudithook(lambda e, a: e == 'socket.getaddrinfo' and os._exit(9))\nimport os\n"
    bare = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    program = spy + FIT_IN_A_PROGRAM + "fit('echo hello; echo w >$M/w')"
    done = subprocess.run(
        [sys.executable, "-c", program, shell_image],
        env={**bare, "HOME": str(tmp_path)},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "algo-1 | hello" in done.stdout
    (model,) = tmp_path.glob("traingate-output/*/model.tar.gz")
    assert files_in(model) == {"w": "w\n"}


def test_a_failure_is_the_sdks_own_exception(estimator):
    job = estimator(
        "[ $HOST = algo-1 ] && exit; echo log line; echo why >/opt/ml/output/failure; exit 3",
        instance_count=2,
    )
    with pytest.raises(
        UnexpectedStatusException, match=r"(?s)AlgorithmError: why.*algo-2: exit code 3\n  log line"
    ):
        job.fit(logs=False)
    assert job.latest_training_job.describe()["TrainingJobStatus"] == "Failed"


def test_production_settings_run_unchanged(estimator, tmp_path):
    data = write_files(tmp_path / "data", {"a": "A", "b": "B"})
    job = estimator(
        "cat $D/train_0 >$M/$HOST; cp $D/plain/a $M; touch /ck/c; echo loss=4",
        instance_type=None,
        instance_count=None,
        instance_groups=[InstanceGroup("workers", "ml.p3.2xlarge", 2)],
        use_spot_instances=True,
        max_run=600,
        max_wait=600,
        checkpoint_s3_uri=f"file://{tmp_path}/ck",
        checkpoint_local_path="/ck",
        metric_definitions=[{"Name": "loss", "Regex": r"loss=(\d)"}],
        tags=[{"Key": "équipe", "Value": "a b"}],
    )
    piped = TrainingInput(f"file://{data}", input_mode="Pipe", distribution="ShardedByS3Key")
    job.fit({"train": piped, "plain": f"file://{data}"})
    assert saved(job) == {"algo-1": "A", "algo-2": "B", "a": "A"}
    assert (tmp_path / "ck/c").exists()
    assert job.latest_training_job.describe()["FinalMetricDataList"][0]["Value"] == 4


def test_a_job_can_run_in_the_background_and_be_stopped(estimator):
    job = estimator("trap 'echo w >$M/w; exit' TERM; idle", disable_output_compression=True)
    job.fit(wait=False)
    assert job.sagemaker_session.job(job.latest_training_job.name).wait_for_log("ready", 120)
    assert job.latest_training_job.describe()["TrainingJobStatus"] == "InProgress"
    job.latest_training_job.stop()
    job.latest_training_job.wait()
    assert job.latest_training_job.describe()["TrainingJobStatus"] == "Stopped"
    assert os.listdir(job.model_data["S3DataSource"]["S3Uri"].removeprefix("file://")) == ["w"]


@pytest.mark.parametrize(("isolated", "local_code"), [(False, True), (True, False)])
def test_source_dir_and_dependencies_travel_in_the_archive(estimator, tmp_path, isolated, local_code):
    write_files(tmp_path, {"src/pkg/main.py": "", "lib/util.py": "", "extra.txt": ""})
    session = LocalSession()
    session.config = {"local": {"local_code": local_code}}
    job = estimator(
        "cp /opt/ml/input/config/hyper* $M; tar -tzf $(find /opt/ml/input -name sourcedir.tar.gz) >$M/code",
        TensorFlow,
        entry_point="pkg/main.py",
        source_dir=str(tmp_path / "src"),
        dependencies=[str(tmp_path / "lib"), str(tmp_path / "extra.txt")],
        hyperparameters={"flag": True, "word": "a b"},
        enable_network_isolation=isolated,
        sagemaker_session=session,
    )
    job.fit(wait=False)
    job.latest_training_job.wait()
    given = json.loads(saved(job)["hyperparameters.json"])
    assert saved(job)["code"].split() == ["pkg/main.py", "lib/util.py", "extra.txt"]
    assert (given["sagemaker_program"], given["flag"], given["word"]) == ('"pkg/main.py"', "true", '"a b"')
    assert given["model_dir"].startswith('"s3://')


def test_bad_input_is_refused_before_anything_runs(estimator, tmp_path):
    with pytest.raises(UsageError, match=r"script .*no\.py does not exist"):
        estimator("", TensorFlow, entry_point="no.py").fit()
    with pytest.raises(UsageError, match="nowhere does not exist"):
        estimator("").fit(f"file://{tmp_path}/nowhere")
    with pytest.raises(UsageError, match=r"HyperParameters\['long'\] has 2501 characters"):
        estimator("", hyperparameters={"long": "x" * 2501}).fit()


def test_ctrl_c_does_not_let_fit_return(shell_image, job_scratch, tmp_path):
    program = FIT_IN_A_PROGRAM + "fit('idle'); print('returned')"
    command = [sys.executable, "-c", program, shell_image]
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        assert any("ready" in line for line in process.stdout)
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate()
    assert "returned" not in output
    assert "KeyboardInterrupt" in output + errors
    assert process.returncode == -signal.SIGINT


def test_a_pytest_time_out_does_not_let_fit_return(estimator):
    previous = signal.signal(signal.SIGUSR1, lambda *_: pytest.fail("Timeout"))
    job = estimator("idle")
    session = job.sagemaker_session
    session.job_options = type(session.job_options)(on_log=lambda *_: os.kill(os.getpid(), signal.SIGUSR1))
    try:
        with pytest.raises(pytest.fail.Exception, match="Timeout"):
            job.fit()
    finally:
        signal.signal(signal.SIGUSR1, previous)


def test_a_test_written_for_stock_local_mode_finds_its_exception_and_its_files(estimator, tmp_path):
    session = LocalSession(job_options=JobOptions(stock_output_layout=True))
    output = "cd /opt/ml/output; echo kept >data/report;"
    estimator(f"{output} touch success", sagemaker_session=session).fit()
    assert files_in(tmp_path / "out/output.tar.gz") == {"data/report": "kept\n", "success": ""}
    with pytest.raises(RuntimeError) as failure:
        estimator(f"{output} echo why >failure; exit 1", sagemaker_session=session).fit()
    assert isinstance(failure.value, UnexpectedStatusException)
    assert files_in(tmp_path / "out/output.tar.gz") == {"data/report": "kept\n", "failure": "why\n"}


def test_a_job_can_be_attached_from_another_session_and_its_metrics_read(session, shell_image, tmp_path):
    write_files(tmp_path, {"data/a": "A"})
    first = Estimator(
        shell_image,
        instance_count=1,
        instance_type="local",
        environment={"SCRIPT": "cp $D/training/a $M; echo loss=4; echo loss=2"},
        metric_definitions=[{"Name": "loss", "Regex": r"loss=(\d)"}],
        tags=[{"Key": "team", "Value": "a"}],
        sagemaker_session=session,
    )
    first.fit("data")
    attached = Estimator.attach(first.latest_training_job.name, LocalSession())
    assert (attached.model_data, attached.tags) == (first.model_data, first.tags)
    metrics = attached.training_job_analytics.dataframe()
    assert (list(metrics["metric_name"]), list(metrics["value"])) == (["loss", "loss"], [4, 2])
    attached.environment = {"SCRIPT": "echo B >$M/a"}
    attached.fit()
    assert (saved(first), saved(attached)) == ({"a": "A"}, {"a": "B\n"})
