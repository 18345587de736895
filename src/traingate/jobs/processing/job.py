"""Start a processing job, and deliver what it wrote."""

import codecs
import stat
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from traingate.causes.of_runs import diagnose_host, setting_of
from traingate.daemon.workspace import Workspace
from traingate.jobs.names import Request
from traingate.jobs.processing.plan import MESSAGE_FILE, plan_processing
from traingate.jobs.processing.request import checked_request, outputs_of
from traingate.jobs.processing.result import ProcessingResult, describe_running
from traingate.runner.attempt import Attempt, Controls, Ending
from traingate.runner.background import BackgroundJob
from traingate.runner.logs import JobLog
from traingate.runner.options import JobOptions
from traingate.runner.packing import merge_folders
from traingate.runner.run import disk_errors, run_attempt
from traingate.runner.spec import RunSpec
from traingate.runner.storage import join, note_partials

_MESSAGE_BYTES = 1024


class ProcessingJob(BackgroundJob[ProcessingResult]):
    """A processing job that runs in the background. `start_processing_job` makes one."""

    def __init__(self, request: Request, spec: RunSpec) -> None:
        self._request, self._spec, self._controls = request, spec, Controls()
        self._started, self._stopping = datetime.now(UTC), False
        super().__init__(request["ProcessingJobName"], Workspace(), JobLog(spec.options))

    def stop(self) -> None:
        """Send SIGINT now and SIGKILL after the grace period, as StopProcessingJob does.

        What is written by then is kept.
        """
        self._stopping = True
        self._controls.events.put(Ending.STOPPED)

    def _give_up(self) -> None:
        self._controls.abort()

    def _describe_running(self) -> dict[str, Any]:
        return describe_running(self._request, self._started, stopping=self._stopping)

    def _work(self) -> ProcessingResult:
        with disk_errors(self._workspace):
            for output in self._spec.synced:
                note_partials(self._workspace, output.uri)
            attempt = Attempt(self._spec, self._workspace, self._log, self._controls)
            limit = self._request["StoppingCondition"]["MaxRuntimeInSeconds"]
            return run_attempt(attempt, self._conclude, time_limit=limit)

    def _conclude(self, attempt: Attempt) -> ProcessingResult:
        hosts = tuple(host.result() for host in attempt.hosts_by_number)
        message, reason = _exit_message(attempt)
        if attempt.ending is Ending.FAILED:
            reason = attempt.failure_reason(hosts)
        files: set[str] = set()
        outputs, warnings = {}, list(self._notices(attempt))
        for entry, output in zip(outputs_of(self._request), self._spec.synced, strict=True):
            name = entry["OutputName"]
            tree = merge_folders(attempt.folders(output.target), f"The output {name}")
            written = [key for key, member in tree.entries.items() if stat.S_ISREG(member.mode)]
            if written and (output.continuous or not reason):
                outputs[name] = output.uri
                files.update(join(output.uri, key) for key in written)
                warnings += tree.warnings(f"The output {name}", links="which are left out")
            elif written:
                warnings.append(f"The job failed, so its output {name} was not stored.")
            elif not reason:
                warnings.append(f"The output {name} is empty: the job wrote no file in {output.target}.")
        attempt.sync(everything=not reason)
        culprit = attempt.first_to_fail(hosts)
        return ProcessingResult(
            name=self.name,
            request=self._request,
            status="Failed" if reason else attempt.ending.status,
            failure_reason=reason,
            exit_message=message,
            started=self._started,
            ended=datetime.now(UTC),
            hosts=hosts,
            outputs=outputs,
            files=frozenset(files),
            warnings=(*warnings, *attempt.link_notices),
            diagnosis=diagnose_host(setting_of("processing", self._spec), culprit) if culprit else None,
        )

    def _notices(self, attempt: Attempt) -> Iterator[str]:
        if attempt.ending is Ending.TIMED_OUT:
            yield "The job ran out of time (MaxRuntimeInSeconds), so its outputs may be unfinished."
        if " " in self._spec.command[0] and attempt.hosts[0].exit_code == 127:
            yield f"There is no program {self._spec.command[0]!r}. Give each word of the entrypoint its own item."
        for channel in self._spec.channels:
            if not channel.samples:
                yield f"The input {channel.name} is empty. SageMaker refuses an S3 prefix that has no objects."
            elif channel.sharded and len(channel.samples) < len(channel.receivers):
                yield f"The sharded input {channel.name} has fewer objects than hosts, so some hosts got nothing."


def _exit_message(attempt: Attempt) -> tuple[str | None, str | None]:
    """Return the message, and the failure that it causes if it is not text."""
    joined = b"".join(
        host.layout.read(MESSAGE_FILE, _MESSAGE_BYTES + 1) or b"" for host in attempt.hosts_by_number
    )
    try:
        # The cut may fall inside a character, which is then left out.
        decoder = codecs.getincrementaldecoder("utf-8")()
        return decoder.decode(joined[:_MESSAGE_BYTES], final=len(joined) <= _MESSAGE_BYTES) or None, None
    except UnicodeDecodeError:
        return None, f"ClientError: {MESSAGE_FILE} is not UTF-8 text."


def start_processing_job(request: Mapping[str, Any], options: JobOptions | None = None) -> ProcessingJob:
    """Check a CreateProcessingJob request as the service would, then run it in the background."""
    checked = checked_request(request)
    return ProcessingJob(checked, plan_processing(checked, options or JobOptions()))
