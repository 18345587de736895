"""Name the cause of a training job's failure."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from traingate.causes.diagnosis import Diagnosis
from traingate.causes.failure import Failure, Submission
from traingate.causes.of_runs import diagnose_host, setting_of
from traingate.jobs.training.plan import Plan
from traingate.jobs.training.request import PROGRAM, SUBMIT_DIRECTORY, hyperparameter
from traingate.runner.results import HostResult
from traingate.runner.storage import local_path


def diagnose_training(request: Mapping[str, Any], plan: Plan, host: HostResult) -> Diagnosis | None:
    """`request` is the caller's own, in which the code still has its path on this machine."""
    setting = setting_of("training", plan.spec)
    ours = [each for each in setting.inputs if each.name in _channel_names(request)]
    return diagnose_host(with_request(replace(setting, inputs=ours), request, plan.code_archive), host)


def with_request(setting: Failure, request: Mapping[str, Any], archive: Path | None = None) -> Failure:
    script = hyperparameter(request, PROGRAM)
    source = local_path(hyperparameter(request, SUBMIT_DIRECTORY) or "")
    submission = Submission(script, archive, source) if script else None
    return replace(setting, hyperparameters=request.get("HyperParameters", {}), submission=submission)


def _channel_names(request: Mapping[str, Any]) -> list[str]:
    """Without the one in which an isolated job's code travels."""
    return [channel["ChannelName"] for channel in request.get("InputDataConfig", ())]
