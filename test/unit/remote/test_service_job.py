import itertools
import threading

import pytest

from support.aws_front import AwsError
from support.sagemaker_service import ScriptedService, description, keys_in
from traingate.errors import InfrastructureError, UndecidedError, UsageError
from traingate.jobs import JobOptions
from traingate.remote import UnsupportedOnServiceError
from traingate.runner.attempt import AbortedError


def completes(fake, request):
    yield description(request, "Completed")


def runs_until_stopped(fake, request):
    fake.log(request["TrainingJobName"], "algo-1", "training")
    while not fake.stopped:
        yield description(request, "InProgress", "Training")
    yield description(request, "Stopping")
    yield description(request, "Stopped")


def failing(operation, codes):
    """A service whose `operation` answers with these errors in turn; None lets a call through."""
    codes = iter(codes)

    def answer(self, request):
        if code := next(codes, None):
            raise AwsError(code)
        return getattr(ScriptedService, operation)(self, request)

    return type("Failing", (ScriptedService,), {operation: answer})


def test_follows_the_states_and_every_page_of_every_log(cloud, tmp_path):
    def script(fake, request):
        fake.log("job-2", "algo-1", "another job's line")
        for stage in ("Pending", "SomeFutureStage", "Downloading"):
            yield description(request, "InProgress", stage)
        fake.log("job", "algo-1", *(f"loss={n}" for n in range(5)), at=1700000010)
        fake.log("job", "algo-2", "loss=9", "loss=nan", at=1700000005)
        yield description(request, "InProgress", "Training")
        fake.log("job", "algo-2", "goodbye")
        final = [{"MetricName": name, "Value": 0.5} for name in ("loss", "late", "undeclared")]
        yield description(request, "Completed", FinalMetricDataList=final, TrainingEndTime=1700000060)

    aws, shown = cloud(script), []
    metrics = {"loss": r"loss=(\S+)", "late": "late=(.+)", "never": "never=(.+)"}
    options = JobOptions(on_log=lambda host, lines: shown.append((host, *lines)), log_dir=tmp_path)

    result = aws.start(aws.request(name="job", hosts=2, metrics=metrics), options).wait()

    assert (result.status, result.seconds) == ("Completed", 60)
    assert [point.value for point in result.metric_history["loss"]] == [9, 0, 1, 2, 3, 4]
    assert (result.metrics, result.non_numeric_metrics) == ({"loss": 4, "late": 0.5}, {"loss": "nan"})
    assert result.hosts[1].log_tail == (tmp_path / "algo-2.log").read_text() == "loss=9\nloss=nan\ngoodbye\n"
    assert ("sagemaker", "Pending") in shown
    assert shown.count(("algo-1", "loss=0")) == 1
    assert [host.exit_code for host in result.hosts] == [0, 0]
    assert {"clashes", "failure_text"} <= result.unknown - {"exit_code"} == result.unknown


def test_lines_that_arrive_after_the_end_are_read(cloud):
    class Lagging(ScriptedService):
        def DescribeLogStreams(self, request):
            try:
                return super().DescribeLogStreams(request)
            finally:
                if self.requests and not self.streams:
                    self.log("job", "algo-1", "the real error")

    aws = cloud(completes, Lagging)
    assert "the real error" in aws.start(aws.request(name="job")).wait().log_tail


def test_a_failure_has_a_reason_and_logs_but_no_made_up_exit_code(cloud):
    def script(fake, request):
        fake.log("job", "algo-1", "ValueError: no data")
        yield description(request, "Failed", FailureReason="AlgorithmError: no data")

    aws = cloud(script)
    result = aws.start(aws.request(name="job")).wait()
    assert (result.status, result.hosts[0].exit_code) == ("Failed", None)
    assert "exit_code" in result.unknown
    assert result.explain().splitlines()[1:] == [
        "Reason: AlgorithmError: no data",
        "algo-1: the service gives no exit code",
        "  algo-1 | ValueError: no data",
    ]


def test_a_known_cause_is_named_from_the_services_log(cloud):
    def script(fake, request):
        fake.log("job", "algo-1", "cat: /opt/ml/input/data/absent/a.csv: No such file or directory")
        yield description(request, "Failed", FailureReason="AlgorithmError: exit code: 1")

    aws = cloud(script)
    assert aws.start(aws.request(name="job")).wait().diagnosis.cause == "missing-channel"


@pytest.mark.parametrize(
    ("status", "reason", "error"),
    [
        ("Failed", "CapacityError: Unable to provision requested ML compute capacity.", InfrastructureError),
        ("Failed", "ClientError: Data download failed", UndecidedError),
        ("Stopped", "", UndecidedError),
        ("Deleting", "", UndecidedError),
    ],
)
def test_the_services_own_faults_are_not_the_images(cloud, status, reason, error):
    aws = cloud(
        lambda fake, request: iter([description(request, status, "Failed", [], FailureReason=reason)])
    )
    with pytest.raises(
        error, match=reason or {"Deleting": "deleted", "Stopped": "before its containers"}[status]
    ):
        aws.start(aws.request()).wait()


@pytest.mark.parametrize(
    "operation",
    ["CreateTrainingJob", "DescribeTrainingJob", "DescribeLogStreams", "GetLogEvents", "StopTrainingJob"],
)
def test_every_call_outlasts_throttling_and_stop_waits_for_the_end(cloud, operation):
    aws = cloud(runs_until_stopped, failing(operation, itertools.cycle(["ThrottlingException"] * 3 + [None])))
    job = aws.start(aws.request())
    assert job.wait_for_log("^training$", 60)
    with pytest.raises(UnsupportedOnServiceError):
        job.interrupt()
    job.stop()
    assert (job.wait().status, aws.fake.stopped) == ("Stopped", [job.name])


def test_abort_stops_the_job_and_removes_what_was_staged(cloud):
    aws = cloud(runs_until_stopped)
    job = aws.start(aws.request(inputs={"training": __file__}))
    assert job.wait_for_log("training", 60)
    assert keys_in(aws.bucket)
    job.abort()
    assert (aws.fake.stopped, keys_in(aws.bucket)) == ([job.name], [])
    with pytest.raises(AbortedError):
        job.wait()


def test_an_abort_during_the_create_still_stops_the_job(cloud):
    creating, aborting = threading.Event(), threading.Event()

    class Slow(ScriptedService):
        def CreateTrainingJob(self, request):
            creating.set()
            aborting.wait(60)
            return super().CreateTrainingJob(request)

    aws = cloud(runs_until_stopped, Slow)
    job = aws.start(aws.request())
    assert creating.wait(60)
    threading.Timer(0.05, aborting.set).start()
    job.abort()
    assert [name for name, _ in aws.calls if name.startswith(("Create", "Stop"))] == [
        "CreateTrainingJob",
        "StopTrainingJob",
    ]


def test_a_job_that_can_no_longer_be_watched_is_stopped(cloud):
    aws = cloud(runs_until_stopped, failing("DescribeTrainingJob", [None, None, "ExpiredTokenException"]))
    with pytest.raises(UndecidedError, match="ExpiredToken"):
        aws.start(aws.request(name="job")).wait()
    assert aws.fake.stopped == ["job"]


def test_a_stop_that_fails_says_how_to_do_it_by_hand(cloud, capsys):
    aws = cloud(runs_until_stopped, failing("StopTrainingJob", itertools.repeat("AccessDeniedException")))
    job = aws.start(aws.request(name="job"))
    assert job.wait_for_log("training", 60)
    job.abort()
    assert (
        "aws sagemaker stop-training-job --region us-east-1 --training-job-name job"
        in capsys.readouterr().err
    )


def test_a_create_whose_answer_was_lost_is_not_a_name_clash(cloud):
    class Lossy(ScriptedService):
        def CreateTrainingJob(self, request):
            super().CreateTrainingJob(request)
            raise AwsError("ThrottlingException")

    aws = cloud(completes, Lossy)
    assert aws.start(aws.request()).wait().succeeded


def test_somebody_elses_job_of_the_same_name_is_left_alone(cloud):
    aws = cloud(completes, failing("CreateTrainingJob", [None, "ResourceInUse"]))
    aws.start(aws.request(name="taken")).wait()
    for name in ("taken", "taken-meanwhile"):
        with pytest.raises(UsageError, match="already has a training job"):
            aws.start(aws.request(name=name)).wait()
    assert aws.fake.stopped == []


def test_a_full_quota_waits_for_our_own_jobs_only(cloud):
    refused = threading.Semaphore(0)

    class OneAtATime(ScriptedService):
        def CreateTrainingJob(self, request):
            if request["TrainingJobName"] == "too-large" or (self.requests and not self.stopped):
                refused.release()
                raise AwsError("ResourceLimitExceeded")
            return super().CreateTrainingJob(request)

    aws = cloud(runs_until_stopped, OneAtATime)
    with pytest.raises(UndecidedError, match="Service Quotas"):
        aws.start(aws.request(name="too-large")).wait()
    first = aws.start(aws.request())
    assert first.wait_for_log("training", 60)
    second = aws.start(aws.request())
    assert all(refused.acquire(timeout=60) for _ in range(12))
    first.stop()
    assert [job.wait().name for job in (first, second)] == list(aws.fake.requests)
