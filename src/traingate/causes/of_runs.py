"""Diagnose a container of the runner's."""

from dataclasses import replace

from traingate.causes.diagnosis import Diagnosis
from traingate.causes.failure import Failure, Input, Kind
from traingate.causes.logged_errors import last_words
from traingate.causes.matching import diagnose
from traingate.runner.network import is_closed_off
from traingate.runner.results import HostResult
from traingate.runner.spec import RunSpec


def setting_of(kind: Kind, spec: RunSpec) -> Failure:
    """What is known before anything has gone wrong."""
    return Failure(
        kind=kind,
        image=spec.image,
        command=spec.command,
        isolated=spec.isolated,
        offline=is_closed_off(spec.isolated),
        has_credentials=spec.options.pass_credentials and not spec.isolated,
        has_gpu=any(host.gpus for host in spec.hosts),
        inputs=[
            Input(
                channel.name,
                channel.target,
                channel.mode == "Pipe",
                [part.key for sample in channel.samples for part in sample if not isinstance(part, bytes)],
            )
            for channel in spec.channels
        ],
    )


def diagnose_host(setting: Failure, host: HostResult) -> Diagnosis | None:
    error, report = last_words(host.log_tail, host.exit_code)
    # A launcher's failure file may repeat an error that the script got over, so it counts only if nothing else is said.
    own = (host.failure_text or "") if not (report and error) else ""
    said = "\n".join(filter(None, [error, own]))
    return diagnose(replace(setting, log=host.log_tail, error=said, ending=f"{host.ending}\n{report}"))
