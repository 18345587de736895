"""The request of a job under a policy. The gate, `run --config` and `shell` all start from it."""

from pathlib import Path
from typing import Any

from traingate.bundled import MNIST_DIR
from traingate.frameworks.distributions import DISTRIBUTIONS
from traingate.policy.rules import Channel, Policy

DEFAULT_JOB_SECONDS = 300
DESCRIBED_JOB_SECONDS = 3600
_MERGED = ("inputs", "environment", "metrics")


def request_under(policy: Policy, image: str, **settings: Any) -> dict[str, Any]:
    """Any job of the gate's. `settings` are those of `build_request`."""
    from traingate.jobs import build_request
    from traingate.jobs.names import region, unique_name

    usual: dict[str, Any] = {
        "isolated": not policy.job.network,
        "max_seconds": policy.thresholds.probe_seconds,
    }
    if settings.get("script"):
        # The SDK sends these with every script, so a launcher may count on them.
        usual["name"] = name = unique_name()
        implied = {
            "sagemaker_job_name": name,
            "sagemaker_region": region(),
            "sagemaker_container_log_level": 20,
        }
        settings["hyperparameters"] = implied | settings.get("hyperparameters", {})
    return build_request(image, **(usual | settings))


def policy_request(policy: Policy, image: str, **overrides: Any) -> dict[str, Any]:
    """The job in the policy's [job]. Inputs, variables and metrics in `overrides` are added to its own."""
    rules = policy.job
    written = rules.inputs
    if written is None:
        written = {} if overrides.get("inputs") else {"training": str(MNIST_DIR / "data")}
    channels = {name: Channel(path=each) if isinstance(each, str) else each for name, each in written.items()}
    source_dir = policy.locate(rules.source_dir) if rules.source_dir else None
    script = rules.script and (Path(rules.script) if source_dir else policy.locate(rules.script))
    switch = {DISTRIBUTIONS[rules.distribution].switch: True} if rules.distribution else {}
    own: dict[str, Any] = {
        "script": script or None,
        "source_dir": source_dir,
        "inputs": {
            name: each.path if each.path.startswith("s3://") else policy.locate(each.path)
            for name, each in channels.items()
        },
        "hyperparameters": switch | rules.hyperparameters,
        "encoding": rules.encoding,
        "environment": rules.environment,
        "hosts": rules.hosts,
        "metrics": {name: metric.regex for name, metric in policy.metrics.items()},
        "max_seconds": rules.max_seconds
        or (DESCRIBED_JOB_SECONDS if rules.is_described else DEFAULT_JOB_SECONDS),
    }
    merged = {name: own[name] | overrides.get(name, {}) for name in _MERGED}
    request = request_under(policy, image, **(own | overrides | merged))
    for entry in request.get("InputDataConfig", []):
        if channel := channels.get(entry["ChannelName"]):
            entry["InputMode"] = overrides.get("input_mode", channel.mode)
            entry.update({"ContentType": channel.content_type} if channel.content_type else {})
            if channel.sharded:
                entry["DataSource"]["S3DataSource"]["S3DataDistributionType"] = "ShardedByS3Key"
    return request
