"""Stand-ins for SageMaker's training API and its logs. moto ends every job at once, and writes nothing."""

import copy
import secrets
import threading
import time
from contextlib import contextmanager

from support.aws_front import AwsError, aws_front
from traingate import aws
from traingate.jobs import JobOptions, start_job

ROLE = "arn:aws:iam::123456789012:role/training"


def new_bucket():
    name = f"staging-{secrets.token_hex(6)}"
    aws.client("s3").create_bucket(Bucket=name)
    return name


def keys_in(bucket):
    return [entry["Key"] for entry in aws.client("s3").list_objects_v2(Bucket=bucket).get("Contents", [])]


class PagedLogs:
    """CloudWatch Logs at its least helpful: one stream a page, and an empty page before each page of events."""

    def __init__(self, page_size=2):
        self.streams = {}
        self.page_size = page_size

    def log(self, job, host, *lines, at=None):
        events = [{"timestamp": int((at or time.time()) * 1000), "message": line} for line in lines]
        self.streams.setdefault(f"{job}/{host}-1700000000", []).extend(events)

    def DescribeLogStreams(self, request):
        if not self.streams:
            raise AwsError("ResourceNotFoundException")
        after = request.get("nextToken", "")
        names = sorted(
            n for n in list(self.streams) if n.startswith(request["logStreamNamePrefix"]) and n > after
        )
        more = {"nextToken": names[0]} if len(names) > 1 else {}
        return {"logStreams": [{"logStreamName": name} for name in names[:1]], **more}

    def GetLogEvents(self, request):
        assert request["startFromHead"]
        token = request.get("nextToken", "empty/0")
        turn, position = token.split("/")
        events = self.streams[request["logStreamName"]][int(position) :][: self.page_size]
        if not events:
            return {"events": [], "nextForwardToken": token}
        if turn == "empty":
            return {"events": [], "nextForwardToken": f"full/{position}"}
        return {"events": events, "nextForwardToken": f"empty/{int(position) + len(events)}"}


def description(request, status, secondary=None, stages=("Starting", "Training"), **more):
    return {
        **request,
        "TrainingJobStatus": status,
        "SecondaryStatus": secondary or status,
        "SecondaryStatusTransitions": [{"Status": stage, "StartTime": 1700000000} for stage in stages],
        "CreationTime": 1700000000,
        **more,
    }


class ScriptedService(PagedLogs):
    """Each job plays `script(service, request)`, a generator: one description for each look at the job."""

    def __init__(self, script):
        super().__init__()
        self.script = script
        self.requests, self.stopped = {}, []
        self._playing, self._last = {}, {}

    def CreateTrainingJob(self, request):
        name = request["TrainingJobName"]
        if name in self.requests:
            raise AwsError("ResourceInUse")
        self.requests[name], self._playing[name] = request, self.script(self, request)
        return {"TrainingJobArn": f"arn:aws:sagemaker:us-east-1:123456789012:training-job/{name}"}

    def DescribeTrainingJob(self, request):
        name = request["TrainingJobName"]
        if name not in self.requests:
            raise AwsError("ValidationException", "Requested resource not found.")
        self._last[name] = next(self._playing[name], self._last.get(name))
        return self._last[name]

    def StopTrainingJob(self, request):
        self.stopped.append(request["TrainingJobName"])
        return {}


class RunningService(ScriptedService):
    """Really runs each job: in the image that its digest stands for, with everything else from moto's S3."""

    def __init__(self, local_image):
        super().__init__(RunningService.play)
        self.page_size = 200
        self.jobs, self.training = {}, threading.Event()
        self._local_image = local_image

    def play(self, request):
        yield description(request, "InProgress", "Starting", stages=["Starting"])
        name, local = request["TrainingJobName"], copy.deepcopy(request)
        algorithm = local["AlgorithmSpecification"]
        algorithm["TrainingImage"] = self._local_image(algorithm["TrainingImage"])
        options = JobOptions(on_log=lambda host, lines: self.log(name, host, *lines), grace_seconds=10)
        job = self.jobs[name] = start_job(local, options)
        self.training.set()
        while not job.done:
            if name in self.stopped:
                job.stop()
            yield description(
                request, *(["Stopping"] if name in self.stopped else ["InProgress", "Training"])
            )
        result = job.wait()
        reason = {"FailureReason": result.failure_reason[:1024]} if result.failure_reason else {}
        times = {"TrainingStartTime": result.started.timestamp(), "TrainingEndTime": result.ended.timestamp()}
        yield description(request, result.status, result.secondary_status, **reason, **times)


def service_flags(registry):
    settings = {
        "role": ROLE,
        "repository": f"{registry.host}/staging",
        "s3": f"s3://{new_bucket()}",
        "poll": 0.1,
    }
    return ["--sagemaker", *(f"--sagemaker-{name}={value}" for name, value in settings.items())]


@contextmanager
def running_service(moto_url, monkeypatch, registry, image_id):
    """Yield a RunningService that takes only a digest under which the staging repository holds this image."""

    def local_image(reference):
        repository, digest = reference.split("@")
        assert repository == f"{registry.host}/staging"
        assert image_id in (digest, registry.manifest("staging", digest)[1]["config"]["digest"])
        return image_id

    fake = RunningService(local_image)
    try:
        with aws_front(moto_url, monkeypatch, fake):
            yield fake
    finally:
        for job in fake.jobs.values():
            job.abort()
