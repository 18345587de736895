"""A drop-in for SDK v3's ModelTrainer."""

import shutil
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import PrivateAttr
from sagemaker import train
from sagemaker.core.utils.exceptions import FailedStatusError
from sagemaker.train.model_trainer import Mode

from traingate.daemon.workspace import Workspace
from traingate.errors import TraingateError, UsageError
from traingate.jobs import JobOptions, TrainingJob, start_job
from traingate.jobs.names import Request, to_uri
from traingate.jobs.training.request import channel_request, with_defaults
from traingate.jobs.training.rules import validate_request
from traingate.sdk.common import print_warnings, role_arn, warn, with_printed_logs
from traingate.sdk.v3.mpi_notice import too_few_ranks


class ModelTrainer(train.ModelTrainer):  # type: ignore[misc]
    """Trains here, unless it is given training_mode=Mode.SAGEMAKER_TRAINING_JOB."""

    training_mode: Mode = Mode.LOCAL_CONTAINER
    job_options: Any = JobOptions()
    _job: TrainingJob | None = PrivateAttr(default=None)

    @property
    def job(self) -> TrainingJob | None:
        """The runner's handle on the latest job."""
        return self._job

    def train(
        self, input_data_config: Any = None, wait: bool = True, logs: bool = True, dry_run: bool = False
    ) -> None:
        if notice := too_few_ranks(self.distributed, self.compute):
            warn(notice)
        if self.training_mode != Mode.LOCAL_CONTAINER:
            super().train(input_data_config, wait, logs, dry_run)
            return
        if dry_run:
            with Workspace() as workspace:
                validate_request(with_defaults(self._request(input_data_config, workspace.path)))
            return
        workspace = Workspace()
        try:
            request = self._request(input_data_config, workspace.path)
            job = start_job(request, with_printed_logs(self.job_options) if logs else self.job_options)
        except BaseException:
            workspace.close()
            raise
        self._job = job
        if not wait:
            threading.Thread(target=_close_after, args=(job, workspace), daemon=True).start()
            return
        with workspace:
            result = job.wait()
        if result.status == "Failed":
            raise FailedStatusError(
                resource_type="TrainingJob", status=result.status, reason=result.explain()
            )
        print_warnings(result)

    def _request(self, input_data_config: Any, scratch: Path) -> Request:
        """Have the SDK write its drivers under `scratch`, and undo what it writes only for local mode."""
        root: str = self.local_container_root
        self.local_container_root: str = str(scratch)
        try:
            request: Request = self._create_training_job_args(input_data_config, boto3=True)
        except ValueError as error:
            raise UsageError(str(error), "Correct the trainer's settings or the path.") from error
        finally:
            self.local_container_root = root
        request["RoleArn"] = role_arn(request.get("RoleArn") or "SageMakerRole")
        request.setdefault("OutputDataConfig", {}).setdefault(
            "S3OutputPath", to_uri(Path(root, "compressed_artifacts"))
        )
        if request["ResourceConfig"].get("InstanceType") == "local_cpu":
            request["ResourceConfig"]["InstanceType"] = "local"
        for channel in request.get("InputDataConfig", ()):
            source = channel["DataSource"].get("FileSystemDataSource")
            if source and "FileSystemId" not in source:
                path = self._uploaded(channel["ChannelName"], Path(source["DirectoryPath"]), scratch)
                channel.update(channel_request(channel["ChannelName"], to_uri(path)))
        return request

    def _uploaded(self, channel: str, path: Path, scratch: Path) -> Path:
        """Leave out of the code what the SDK leaves out of an upload."""
        patterns = self.source_code.ignore_patterns if channel == "code" and self.source_code else None
        if not patterns or not path.is_dir():
            return path
        return Path(shutil.copytree(path, scratch / "code", ignore=shutil.ignore_patterns(*patterns)))


def _close_after(job: TrainingJob, workspace: Workspace) -> None:
    with workspace, suppress(TraingateError):  # The caller meets the error in `job.wait()`.
        job.wait()
