"""A job that never opens its data has not trained on it."""

import re

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import CouldNotCheck, finding, raise_findings, reported_elsewhere
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.jobs import data_channels
from traingate.checks.evidence.main_job import main_job, trained_main_job

_NOT_FOR_TRAINING = re.compile(
    r"(?i)val|test|eval|dev|hold|model|pretrain|weight|checkpoint|config|label|vocab"
)


@check(
    "training.data",
    "the job reads its channels",
    remedy="Read the data from /opt/ml/input/data/<channel>, and give the job its channels under the names "
    "that it expects, in job.inputs. For a job that needs no data, set job.inputs = {}.",
    needs=[main_job],
)
def test_data(subject: Subject) -> str:
    """Watches which files of its channels the main job opens. If it opens none of its training data, that is a
    warning, and a failure if the policy names channels in `job.inputs` (key `unread:CHANNEL`). The job need not open
    a channel such as `validation`. If its training data is in numbered files and it opens only one, that is a
    warning (`one-part:CHANNEL`). This could not be checked if the job has no channel, or if its reads cannot be
    seen."""
    with reported_elsewhere():
        result = trained_main_job(subject)
    channels = data_channels(result)
    if not channels:
        raise CouldNotCheck(
            "The job was given no channel to read.", "Name a sample of its data in job.inputs."
        )
    for_training = (
        [name for name in channels if name.lower().startswith("train")]
        or [name for name in channels if not _NOT_FOR_TRAINING.search(name)]
        or list(channels)
    )
    reads, named = {channels[name] for name in for_training}, bool(subject.policy.job.inputs)
    problem = "The job completed without opening any file of the channel"
    if reads == {False}:
        raise_findings(finding(f"unread:{name}", f"{problem} {name}.", harm=named) for name in for_training)
    raise_findings(
        finding(
            f"one-part:{name}",
            f"Of the numbered files of the channel {name}, the job opened only {part}.",
            "Have it read them all. If it is meant to stop early, give it a sample that it reads whole.",
            harm=False,
        )
        for name, part in result.lone_parts.items()
        if name in for_training
    )
    if True not in reads:
        raise CouldNotCheck(
            "Whether the job read its channels could not be seen.",
            "Run the gate on a Linux machine with a Docker of its own.",
        )
    return f"read {', '.join(name for name, read in channels.items() if read)}"
