"""The other ways to write a pipeline, and its property files when they are wrong."""

import json
import re
from pathlib import Path

import pytest
from sagemaker.inputs import CreateModelInput, TransformInput
from sagemaker.model import Model
from sagemaker.processing import (
    FrameworkProcessor,
    ProcessingJob,
    ProcessingOutput,
    Processor,
    ScriptProcessor,
)
from sagemaker.tensorflow import TensorFlow, TensorFlowModel
from sagemaker.transformer import Transformer
from sagemaker.workflow.condition_step import ConditionStep
from sagemaker.workflow.conditions import ConditionEquals, ConditionIn, ConditionNot, ConditionOr
from sagemaker.workflow.execution_variables import ExecutionVariables
from sagemaker.workflow.functions import Join, JsonGet
from sagemaker.workflow.model_step import ModelStep
from sagemaker.workflow.parameters import ParameterInteger, ParameterString
from sagemaker.workflow.pipeline import Pipeline
from sagemaker.workflow.pipeline_definition_config import PipelineDefinitionConfig
from sagemaker.workflow.properties import PropertyFile
from sagemaker.workflow.steps import CreateModelStep, ProcessingStep, TrainingStep, TransformStep

from support.jobs import files_in, leftovers, write_files
from traingate.sdk import LocalPipelineSession, LocalSession

pytestmark = pytest.mark.filterwarnings(
    "ignore:Running within a PipelineSession", "ignore:We are deprecating"
)
OUT = "/opt/ml/processing/out"


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRAINGATE_SCRATCH", str(tmp_path / "scratch"))
    yield
    assert leftovers(tmp_path / "scratch") == []


def run(session, steps, **settings):
    pipeline = Pipeline("styles", steps=steps, sagemaker_session=session, **settings)
    pipeline.upsert()
    return pipeline.start()


def job_names(execution):
    steps = execution.list_steps()["PipelineExecutionSteps"]
    return {step["StepName"]: next(iter(step["Metadata"].values())).get("Arn") for step in steps}


def test_steps_that_are_given_objects_run_on_a_plain_session(server_image, tmp_path):
    session = LocalSession()
    write_files(tmp_path, {"go.sh": f'echo "$@" >{OUT}/said'})
    process = ProcessingStep(
        "process",
        processor=ScriptProcessor(None, server_image, ["sh"], 1, "local", sagemaker_session=session),
        code="go.sh",
        outputs=[ProcessingOutput(OUT, output_name="out")],
        job_arguments=[ExecutionVariables.PROCESSING_JOB_NAME, ExecutionVariables.START_DATETIME],
    )
    model = Model(server_image, sagemaker_session=session)
    create = CreateModelStep("create", model=model, inputs=CreateModelInput("local"))
    transform = TransformStep(
        "transform",
        transformer=Transformer(create.properties.ModelName, 1, "local", sagemaker_session=session),
        inputs=TransformInput(process.properties.ProcessingOutputConfig.Outputs["out"].S3Output.S3Uri),
    )
    execution = run(session, [process, create, transform])
    execution.wait()
    names = job_names(execution)
    results = Transformer.attach(names["transform"], session).output_path.removeprefix("file://")
    assert re.fullmatch(
        rf"{names['process']} \d{{4}}-\d\d-\d\dT[\d:.]+Z\n", Path(results, "said.out").read_text()
    )
    assert ProcessingJob.from_processing_name(session, names["process"]).outputs[0].source == OUT


def test_framework_classes_take_parameters_and_properties(server_image, tmp_path):
    session = LocalPipelineSession()
    write_files(
        tmp_path, {"src/go.py": "import sys; open(sys.argv[2], 'w').write(' '.join(sys.argv))", "rows/a": "1"}
    )
    write_files(
        tmp_path, {"src/train.py": "import sys; open('/opt/ml/model/w', 'w').write(' '.join(sys.argv))"}
    )
    hosts, image, word = (
        ParameterInteger("Hosts", 1),
        ParameterString("Image", server_image),
        ParameterString("Word", "hi"),
    )
    output = ParameterString("Output", "models")
    common = {
        "image_uri": image,
        "instance_count": hosts,
        "instance_type": "ml.m5.large",
        "sagemaker_session": session,
    }
    processor = FrameworkProcessor(TensorFlow, "2.19", command=["python3"], base_job_name="mine", **common)
    process = ProcessingStep(
        "process",
        processor.run(
            "go.py", "src", outputs=[ProcessingOutput(OUT, "out")], arguments=[word, f"{OUT}/said"]
        ),
    )
    estimator = TensorFlow(
        entry_point="train.py", source_dir="src", hyperparameters={"word": word}, output_path=output, **common
    )
    train = TrainingStep("train", estimator.fit("rows"))
    model = TensorFlowModel(
        train.properties.ModelArtifacts.S3ModelArtifacts,
        entry_point="src/go.py",
        image_uri=image,
        env={"HANDLE": "answer = json.dumps([sorted(files) for _, _, files in os.walk('/opt/ml/model')])"},
        sagemaker_session=session,
    )
    create = ModelStep("model", model.create("ml.m5.large"))
    transformer = Transformer(create.properties.ModelName, hosts, "ml.m5.large", sagemaker_session=session)
    steps = [process, train, create, TransformStep("transform", transformer.transform("rows"))]
    execution = run(session, steps, parameters=[hosts, image, word, output])
    execution.wait()
    assert Path("out/said").read_text() == f"go.py hi {OUT}/said"
    assert "--word hi" in files_in("models/model.tar.gz")["w"]
    answer = Path("traingate-output", job_names(execution)["transform"], "a.out")
    assert json.loads(answer.read_text()) == [["w"], ["go.py"]]


def reading(base_image, content, file="report.json", **settings):
    session, report = LocalPipelineSession(), PropertyFile("report", "out", "report.json")
    write = ["sh", "-c", f"printf '{content}' >{OUT}/{file}"]
    processor = Processor(
        None, base_image, 1, "local", write, base_job_name="mine", sagemaker_session=session
    )
    step = ProcessingStep(
        "write", processor.run(outputs=[ProcessingOutput(OUT, "out", "out")]), property_files=[report]
    )
    by_name = JsonGet("write", "report", "kinds[0]")
    folder = step.properties.ProcessingOutputConfig.Outputs["out"].S3Output.S3Uri
    by_uri = JsonGet(s3_uri=Join("/", [folder, "report.json"]), json_path="kinds[1]")
    conditions = [ConditionOr([ConditionEquals(by_name, "a")]), ConditionNot(ConditionIn(by_uri, ["a"]))]
    return run(session, [step, ConditionStep("decide", conditions=conditions)], **settings)


def test_a_property_file_is_read_as_windows_saves_it_and_jobs_keep_their_prefix(base_image):
    prefixed = PipelineDefinitionConfig(use_custom_job_prefix=True)
    execution = reading(
        base_image, r'\357\273\277{"kinds": ["a", "b"]}\r\n', pipeline_definition_config=prefixed
    )
    steps = {step["StepName"]: step for step in execution.list_steps()["PipelineExecutionSteps"]}
    assert steps["decide"]["Metadata"] == {"Condition": {"Outcome": True}}
    assert job_names(execution)["write"].startswith("mine-")


@pytest.mark.parametrize(
    ("content", "file", "reason"),
    [
        ("{}", "other.json", r"report.json: the job write-\S+ did not write it"),
        ("{", "report.json", "report.json: Expecting"),
        ('{"sorts": []}', "report.json", "report.json has no kinds.\nThere it has sorts."),
    ],
)
def test_a_wrong_property_file_fails_the_step_that_reads_it(base_image, content, file, reason):
    failure = reading(base_image, content, file).describe()["FailureReason"]
    assert "'decide'" in failure
    assert re.search(reason, failure)
