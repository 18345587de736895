"""Run one host's part of a job, and report how it ended."""

import json
import os
import sys
import traceback
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from traingate_launcher import distribution, parameter_server
from traingate_launcher.failure import JobFailedError
from traingate_launcher.peers import Peers, wait_for_names
from traingate_launcher.processes import Supervisor, log

_CALL_HOOK = "import pkgutil, sys; pkgutil.resolve_name(sys.argv.pop())()"


def main() -> int:
    """Return the exit status, which is 0 only if everything worked."""
    supervisor = Supervisor()
    uploader = None
    try:
        try:
            # Importing this creates folders, and so can fail.
            from sagemaker_training import environment

            job = environment.Environment()
            uploader = _start_intermediate_uploads(job)
            _train(job, supervisor)
        finally:
            supervisor.finish_preparing()
        (_output_folder() / "success").touch()
        exit_code = 0
    except Exception as error:
        if not isinstance(error, JobFailedError):
            traceback.print_exc()
        failure = _as_failure(error)
        exit_code = failure.exit_code
        log(failure.reason)
        if not _write_failure(failure.reason):
            return exit_code
    if uploader:
        uploader.join()  # It makes a last pass once it sees the success or failure file.
    return exit_code


def _train(job: Any, supervisor: Supervisor) -> None:
    if hook := job.framework_module:
        supervisor.run(hook, [sys.executable, "-c", _CALL_HOOK, hook], os.environ, ".", is_wrapper=True)
        return
    from traingate_launcher.script import Script

    plan = distribution.plan(job.additional_framework_parameters, job.distribution_hosts, job.current_host)
    script = Script(job, supervisor)
    if len(job.hosts) > 1:
        wait_for_names(job.hosts)
    if plan is None:
        script.fetch()
        script.install()
        script.run({})
        return

    peers = Peers(plan.hosts, job.current_host, on_failure=supervisor.abort)
    with ExitStack() as servers:
        try:
            script.fetch()
            script.install()
            if plan.server_config:
                servers.enter_context(parameter_server.serving(plan.server_config, on_death=peers.fail))
            script.run({"TF_CONFIG": json.dumps(plan.tf_config)})
        except Exception as error:
            if supervisor.stop_signal:
                peers.finish()  # The others may need this host's variables to save their model.
            else:
                peers.fail(_own_failure_text() or _as_failure(error).reason)
            raise
        peers.finish()
    supervisor.raise_if_aborted()


def _start_intermediate_uploads(job: Any) -> Any:
    if not job.sagemaker_s3_output():
        return None
    from sagemaker_training import intermediate_output

    region = os.environ.get("AWS_REGION") or os.environ.get("SAGEMAKER_REGION") or None
    return intermediate_output.start_sync(
        job.sagemaker_s3_output(), region, os.environ.get("S3_ENDPOINT_URL")
    )


def _as_failure(error: Exception) -> JobFailedError:
    if isinstance(error, JobFailedError):
        return error
    return JobFailedError(f"The job could not be run: {type(error).__name__}: {error}")


def _output_folder() -> Path:
    return Path(os.environ.get("SAGEMAKER_BASE_DIR", "/opt/ml"), "output")


def _own_failure_text() -> str:
    """Return the start of a failure file that the script wrote."""
    try:
        with (_output_folder() / "failure").open(encoding="utf-8", errors="replace") as stream:
            return stream.read(1024).strip()
    except OSError:
        return ""


def _write_failure(reason: str) -> bool:
    try:
        if not _own_failure_text():
            (_output_folder() / "failure").write_text(reason, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        log(f"could not write the failure file: {error}")
        return False
    return True
