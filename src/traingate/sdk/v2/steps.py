"""Run a pipeline's steps on our client. The order, the parameters and the conditions are the SDK's own code."""

import json
import posixpath
import time
from datetime import UTC, datetime
from typing import Any

from sagemaker.local.exceptions import StepExecutionException
from sagemaker.local.pipeline import LocalPipelineExecutor
from sagemaker.utils import unique_name_from_base

from traingate.errors import TraingateError, UsageError
from traingate.jobs import ProcessingResult
from traingate.jobs.names import to_uri
from traingate.jobs.processing.request import outputs_of
from traingate.runner.storage import Storage, join
from traingate.sdk.common import print_warnings
from traingate.sdk.properties import look_up

_JOBS = ("Training", "Processing", "Transform")
STEP_TYPES = (*_JOBS, "Model", "Condition", "Fail")
_MAX_PROPERTY_FILE_BYTES = 5 * 2**20


class StepRunner(LocalPipelineExecutor):  # type: ignore[misc]
    def __init__(self, execution: Any, session: Any) -> None:
        super().__init__(execution, session)
        self._client = session.sagemaker_client
        self._model_folders: set[str] = set()
        self._processed: list[ProcessingResult] = []
        self._name = ""
        """Of the job or model that is being made."""

    def _execute_step(self, step: Any) -> None:
        kind = step.step_type.value
        try:
            if kind in ("Condition", "Fail"):
                super()._execute_step(step)
                return
            self.execution.mark_step_executing(step.name)
            field = f"{kind}JobName" if kind in _JOBS else "ModelName"
            prefix = self._parse_arguments(step.arguments.get(field), step.name)
            self._name = _unique_name(prefix or step.name)
            request = {**self.evaluate_step_arguments(step), field: self._name}
            description = self._run_job(kind, step, request) if kind in _JOBS else self._create_model(request)
            self.execution.update_step_properties(step.name, description)
        except StepExecutionException:
            raise
        except TraingateError as error:
            self.execution.update_step_failure(step.name, str(error))

    def _create_model(self, request: dict[str, Any]) -> Any:
        self._client.create_model(**request)
        return self._client.describe_model(self._name)

    def _run_job(self, kind: str, step: Any, request: dict[str, Any]) -> Any:
        name = self._name
        if kind == "Training":
            self._keep_models_apart(request["OutputDataConfig"], name)
        getattr(self._client, f"create_{kind.lower()}_job")(**request)
        result = self._client.wait_for_job(kind, name)
        description = getattr(self._client, f"describe_{kind.lower()}_job")(name)
        # So that `list_steps` names the job of a step that failed, too.
        self.execution.step_execution[step.name].properties = description
        if not result.succeeded:
            raise TraingateError(result.explain())
        print_warnings(result)
        if kind == "Processing":
            self._processed.append(result)
        return description

    def _keep_models_apart(self, output: dict[str, str], job_name: str) -> None:
        """A local folder gets no job name, so a second step would write over the first one's model."""
        folder = output["S3OutputPath"].rstrip("/")
        if folder in self._model_folders and folder != self.sagemaker_session.default_output_path:
            output["S3OutputPath"] = join(folder, job_name)
        elif not folder.startswith("s3://"):
            self._model_folders.add(folder)

    def _evaluate_execution_variable(self, variable: Any) -> Any:
        """The SDK gives no job's name, and gives times as objects that no request can hold."""
        if variable.name.endswith("JobName"):
            return self._name
        seconds = {"StartDateTime": self.execution.creation_time, "CurrentDateTime": time.time()}
        if variable.name not in seconds:
            return super()._evaluate_execution_variable(variable)
        moment = datetime.fromtimestamp(seconds[variable.name], UTC)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def _evaluate_property_reference(self, variable: Any, step_name: str) -> Any:
        properties = self.execution.step_execution[variable.step_name].properties
        return look_up(properties, variable.path, f"The step {variable.step_name}")

    def _evaluate_json_get_function(self, variable: Any, step_name: str) -> Any:
        if variable.property_file:
            uri = self._place_of(variable)
        else:
            uri = to_uri(self.evaluate_pipeline_variable(variable.s3_uri, step_name))
        self._refuse_stale(uri)
        try:
            with Storage(self.sagemaker_session.s3_client).open(uri) as stream:
                content = stream.read(_MAX_PROPERTY_FILE_BYTES + 1)
            if len(content) > _MAX_PROPERTY_FILE_BYTES:
                raise ValueError("it is larger than 5 MB")
            document = json.loads(content)
        except (OSError, ValueError, RecursionError) as error:
            raise UsageError(
                f"JsonGet cannot read {uri}: {getattr(error, 'strerror', None) or error}.",
                "Have the step write a JSON file at the path that is named.",
            ) from error
        return look_up(document, variable.json_path, uri)

    def _refuse_stale(self, uri: str) -> None:
        """An output's place keeps the files of earlier runs, and a condition must not pass on one."""
        writers = [
            result
            for result in self._processed
            for output in outputs_of(result.request)
            if uri.startswith(join(output["S3Output"]["S3Uri"], ""))
        ]
        if writers and not any(uri in result.files for result in writers):
            raise UsageError(
                f"JsonGet cannot read {uri}: the job {writers[-1].name} did not write it.",
                "Have the step write a JSON file at the path that is named.",
            )

    def _place_of(self, variable: Any) -> str:
        file, step = variable.property_file, variable.step_name
        if isinstance(file, str):
            file = next(each for each in self.pipeline_dag.step_map[step].property_files if each.name == file)
        path = f"ProcessingOutputConfig.Outputs['{file.output_name}'].S3Output.S3Uri"
        folder = look_up(self.execution.step_execution[step].properties, path, f"The step {step}")
        return join(folder, posixpath.normpath(file.path).lstrip("/"))


def _unique_name(base: str) -> str:
    """A step's name may hold underscores, which a job's may not."""
    return str(unique_name_from_base(base.replace("_", "-")))
