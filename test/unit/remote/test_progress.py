"""Waiting and downloading are the service's doing, and are not counted against the image."""

import time

import pytest

from support.jobs import needs_preferences
from support.sagemaker_service import description, keys_in
from traingate.errors import UndecidedError
from traingate.jobs.service_model import service_shapes

# The service's own words.
PULLING, PULLED = "Downloading the training image", "Training image download completed. Training in progress."
CANNOT_PULL = "ClientError: Cannot pull algorithm container."
NO_MEMORY = "ClientError: Please use an instance type with more memory."


def in_training(request, status, secondary, message, start=1700000000, end=None, **more):
    stage = {"Status": "Training", "StartTime": start, "StatusMessage": message}
    stages = [stage | ({"EndTime": end} if end else {})]
    return description(request, status, secondary, SecondaryStatusTransitions=stages, **more)


def ending(status, secondary, message, reason, log):
    def script(fake, request):
        if log:
            fake.log(request["TrainingJobName"], "algo-1", log)
        yield in_training(request, status, secondary, message, FailureReason=reason)

    return script


@pytest.mark.parametrize(
    ("status", "secondary", "message", "reason"),
    [
        ("Failed", "Failed", PULLING, CANNOT_PULL),
        ("Failed", "Failed", PULLING, "A reason in new words"),
        ("Failed", "Failed", "A message in new words", CANNOT_PULL),
        ("Stopped", "MaxRuntimeExceeded", PULLING, ""),
    ],
)
def test_an_end_during_the_images_download_is_undecided(cloud, status, secondary, message, reason):
    aws = cloud(ending(status, secondary, message, reason, log=""))
    with pytest.raises(UndecidedError, match="before its containers started"):
        aws.start(aws.request()).wait()


@pytest.mark.parametrize(
    ("status", "secondary", "message", "reason", "log"),
    [
        ("Failed", "Failed", PULLING, "AlgorithmError: cannot pull the weights", ""),
        ("Failed", "Failed", PULLING, NO_MEMORY, "epoch 1"),
        ("Failed", "Failed", PULLED, NO_MEMORY, ""),
        ("Stopped", "MaxRuntimeExceeded", PULLING, "", "epoch 1"),
        ("Stopped", "MaxRuntimeExceeded", PULLED, "", ""),
    ],
)
def test_an_end_after_the_containers_started_is_the_images(cloud, status, secondary, message, reason, log):
    aws = cloud(ending(status, secondary, message, reason, log))
    assert aws.start(aws.request()).wait().secondary_status == secondary


def test_spot_instances_that_never_come_back_are_not_the_images_fault(cloud):
    aws = cloud(ending("Stopped", "MaxWaitTimeExceeded", PULLED, "", "epoch 1"))
    with pytest.raises(UndecidedError, match="Raise MaxWaitTimeInSeconds"):
        aws.start(aws.request()).wait()


def test_the_time_leaves_out_transfers_but_not_a_silent_start(cloud):
    def script(fake, request):
        fake.log("job", "algo-1", "imported at last", at=1700000350)
        billed = {"TrainingStartTime": 1700000000, "TrainingEndTime": 1700000400}
        yield in_training(request, "Completed", "Completed", PULLED, 1700000300, 1700000360, **billed)

    aws = cloud(script)
    assert aws.start(aws.request(name="job")).wait().seconds == 60


@pytest.mark.parametrize(("first_log", "seconds"), [(50, 60), (-20, 80)], ids=["in time", "stale message"])
def test_the_time_leaves_out_a_download_within_the_training_status(cloud, first_log, seconds):
    def script(fake, request):
        now = time.time()
        yield in_training(request, "InProgress", "Training", PULLING, now - 300)
        fake.log("job", "algo-1", "epoch 1", at=now + first_log)
        yield in_training(request, "Completed", "Completed", PULLED, now - 300, now + 60)

    aws = cloud(script)
    assert aws.start(aws.request(name="job")).wait().seconds == pytest.approx(seconds, abs=9)


@pytest.mark.parametrize("stage", ["Pending", "Starting"])
def test_a_job_that_gets_no_instances_is_stopped_and_undecided(cloud, stage):
    aws = cloud(
        lambda fake, request: iter([description(request, "InProgress", stage, [stage])]), max_pending=0.1
    )
    with pytest.raises(UndecidedError, match=r"no instances within 0\.1 s"):
        aws.start(aws.request(name="job", inputs={"training": __file__})).wait()
    assert (aws.fake.stopped, keys_in(aws.bucket)) == (["job"], [])
    sent = aws.fake.requests["job"]["StoppingCondition"]["MaxPendingTimeInSeconds"]
    assert sent == service_shapes()["MaxPendingTimeInSeconds"]["min"]


@pytest.mark.parametrize(
    ("stages", "limits"),
    [
        (["Starting", "Training", "Training", "Starting"], {}),
        (["Pending"] * 4, {"MaxPendingTimeInSeconds": 7200}),
    ],
    ids=["a restart", "the request's own limit"],
)
def test_what_does_not_count_as_waiting_too_long(cloud, stages, limits):
    def script(fake, request):
        for stage in stages:
            yield description(request, "InProgress", stage)
        yield description(request, "Completed")

    aws = cloud(script, max_pending=0.001)
    request = aws.request()
    request["StoppingCondition"] |= limits
    assert aws.start(request).wait().succeeded


@needs_preferences
def test_the_hosts_are_those_of_the_preference_that_the_service_took(cloud):
    def script(fake, request):
        selected = {"SelectedInstanceType": "ml.c5.4xlarge", "SelectedInstanceCount": 2}
        yield description(request, "Completed", ResourceConfig=request["ResourceConfig"] | selected)

    aws = cloud(script)
    counts = {"local": 1, "ml.c5.4xlarge": 2, "ml.c5.2xlarge": 4}
    preferences = [{"InstanceType": name, "InstanceCount": count} for name, count in counts.items()]
    result = aws.start(
        aws.request(name="job") | {"ResourceConfig": {"InstancePreferences": preferences}}
    ).wait()
    assert [host.name for host in result.hosts] == ["algo-1", "algo-2"]
    assert (
        aws.fake.requests["job"]["ResourceConfig"]["InstancePreferences"][0]["InstanceType"] == "ml.m5.large"
    )
