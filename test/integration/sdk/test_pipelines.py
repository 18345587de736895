"""SDK v2's pipelines on our sessions."""

import json
import os
import signal
from pathlib import Path

import pytest
from botocore.exceptions import WaiterError
from sagemaker.estimator import Estimator
from sagemaker.inputs import TrainingInput
from sagemaker.model import Model
from sagemaker.processing import ProcessingInput, ProcessingOutput, Processor, ScriptProcessor
from sagemaker.transformer import Transformer
from sagemaker.workflow.condition_step import ConditionStep
from sagemaker.workflow.conditions import ConditionGreaterThanOrEqualTo, ConditionLessThan
from sagemaker.workflow.fail_step import FailStep
from sagemaker.workflow.functions import Join, JsonGet
from sagemaker.workflow.model_step import ModelStep
from sagemaker.workflow.parameters import ParameterFloat, ParameterString
from sagemaker.workflow.pipeline import Pipeline
from sagemaker.workflow.properties import PropertyFile
from sagemaker.workflow.steps import ProcessingStep, TrainingStep, TransformStep

from support.jobs import files_in, write_files
from traingate.errors import UsageError
from traingate.jobs import JobOptions
from traingate.sdk import LocalPipelineSession

pytestmark = pytest.mark.filterwarnings(
    "ignore:Running within a PipelineSession", "ignore:We are deprecating"
)

IN, OUT, MODEL = (f"/opt/ml/processing/{name}" for name in ("in", "out", "model"))
FILES = {
    "raw/points.csv": "1,3\n2,6\nnot a point\n4,12\n",
    "new/x.csv": "5\n7\n",
    "prepare.sh": f"grep , {IN}/points.csv >{OUT}/points.csv",
    "train/fit.py": """
import os
points = [list(map(float, line.split(","))) for line in open(os.environ["SM_CHANNEL_TRAIN"] + "/points.csv")]
open("/opt/ml/model/slope", "w").write(str(sum(y for _, y in points) / sum(x for x, _ in points)))
""",
    "evaluate.py": f"""
import json, tarfile
slope = float(tarfile.open("{MODEL}/model.tar.gz").extractfile("slope").read())
error = max(abs(slope * float(x) - float(y)) for x, y in (line.split(",") for line in open("{IN}/points.csv")))
json.dump(dict(fit=dict(error=error)), open("{OUT}/report.json", "w"))
""",
    "serve/predict.py": "answer = float(body) * float(open('/opt/ml/model/slope').read())",
}


def statuses(execution):
    return {step["StepName"]: step["StepStatus"] for step in execution.list_steps()["PipelineExecutionSteps"]}


def test_process_train_evaluate_decide_and_transform(session, server_image, tmp_path):
    write_files(tmp_path, FILES)
    common = {
        "instance_count": 1,
        "instance_type": "ml.m5.large",
        "sagemaker_session": LocalPipelineSession(),
    }
    source, limit = ParameterString("Source"), ParameterFloat("Limit", 0.5)

    prepare = ProcessingStep(
        "prepare_points",
        ScriptProcessor(image_uri=server_image, command=["sh"], **common).run(
            "prepare.sh", [ProcessingInput(source, IN)], [ProcessingOutput(OUT, output_name="points")]
        ),
    )
    points = prepare.properties.ProcessingOutputConfig.Outputs["points"].S3Output.S3Uri
    estimator = Estimator(server_image, entry_point="fit.py", source_dir="train", **common)
    train = TrainingStep("train", estimator.fit({"train": TrainingInput(points)}))
    trained = train.properties.ModelArtifacts.S3ModelArtifacts
    report = PropertyFile("report", "scores", "report.json")
    evaluate = ProcessingStep(
        "evaluate",
        ScriptProcessor(image_uri=server_image, command=["python3"], **common).run(
            "evaluate.py",
            [ProcessingInput(points, IN), ProcessingInput(trained, MODEL)],
            [ProcessingOutput(OUT, "scores", "scores")],
        ),
        property_files=[report],
    )
    model = Model(
        server_image,
        trained,
        entry_point="predict.py",
        source_dir="serve",
        env={"HANDLE": "exec(open('/opt/ml/model/code/predict.py').read())"},
        sagemaker_session=common["sagemaker_session"],
    )
    create = ModelStep("model", model.create())
    transformer = Transformer(
        create.properties.ModelName,
        strategy="SingleRecord",
        assemble_with="Line",
        output_path="out",
        **common,
    )
    transform = TransformStep("transform", transformer.transform("new", split_type="Line"))
    error = JsonGet("evaluate", report, "fit.error")
    too_bad = FailStep("too-bad", Join(" ", ["The error is", error]))
    decide = ConditionStep(
        "decide",
        conditions=[ConditionLessThan(error, limit)],
        if_steps=[create, transform],
        else_steps=[too_bad],
    )
    pipeline = Pipeline(
        "line",
        [source, limit],
        steps=[prepare, train, evaluate, decide],
        sagemaker_session=common["sagemaker_session"],
    )
    pipeline.upsert()

    execution = pipeline.start({"Source": "raw"})
    execution.wait()
    ran = ["prepare_points", "train", "evaluate", "decide"]
    assert statuses(execution) == dict.fromkeys([*ran, "model-CreateModel", "transform"], "Succeeded")
    assert Path("out/x.csv.out").read_text() == "15.0\n21.0\n"
    assert {name: Path(name).read_text() for name in FILES} == FILES
    assert os.listdir("serve") == ["predict.py"]
    assert len(json.loads(pipeline.describe()["PipelineDefinition"])["Steps"]) == 4

    execution = pipeline.start({"Source": "raw", "Limit": 0.0})
    assert statuses(execution) == {**dict.fromkeys(ran, "Succeeded"), "too-bad": "Failed"}
    with pytest.raises(WaiterError, match=r"The error is 0\.0"):
        execution.wait()


@pytest.fixture
def training(session, shell_image):
    def step(name, script):
        metrics = [{"Name": "val.score", "Regex": r"score=(\S+)"}]
        estimator = Estimator(
            shell_image,
            "SageMakerRole",
            1,
            "local",
            output_path="file://out",
            environment={"SCRIPT": script},
            metric_definitions=metrics,
            sagemaker_session=session,
        )
        return TrainingStep(name, estimator=estimator)

    return step


def start(session, *steps):
    pipeline = Pipeline("steps", steps=steps, sagemaker_session=session)
    pipeline.upsert("SageMakerRole")
    return pipeline.start()


def deciding_on(step, **branches):
    score = step.properties.FinalMetricDataList["val.score"].Value
    return ConditionStep("decide", conditions=[ConditionGreaterThanOrEqualTo(score, 0.8)], **branches)


def test_a_condition_reads_a_metric_and_two_steps_keep_their_models(session, training, tmp_path):
    first, second = training("first", "echo score=0.9; echo 1 >$M/w"), training("second", "echo 2 >$M/w")
    execution = start(session, first, deciding_on(first, if_steps=[second], else_steps=[FailStep("low")]))
    assert statuses(execution) == dict.fromkeys(["first", "decide", "second"], "Succeeded")
    assert sorted(files_in(path)["w"] for path in tmp_path.glob("out/**/model.tar.gz")) == ["1\n", "2\n"]


@pytest.mark.parametrize(
    ("script", "ended", "reason"),
    [
        ("echo out of data; exit 3", {"train": "Failed"}, "out of data"),
        ("true", {"train": "Succeeded", "decide": "Failed"}, "train has no FinalMetricDataList['val.score']"),
    ],
)
def test_a_failed_job_or_a_missing_metric_fails_the_pipeline(
    session, training, capsys, script, ended, reason
):
    train = training("train", script)
    execution = start(session, train, deciding_on(train))
    assert (execution.describe()["PipelineExecutionStatus"], statuses(execution)) == ("Failed", ended)
    assert reason in execution.describe()["FailureReason"]
    assert reason in capsys.readouterr().err


def test_a_condition_never_reads_an_earlier_runs_report(session, base_image, tmp_path):
    def run(script):
        processor = Processor(None, base_image, 1, "local", ["sh", "-c", script], sagemaker_session=session)
        report = PropertyFile("report", "out", "./report.json")
        outputs = [ProcessingOutput(OUT, "reports", "out")]
        evaluate = ProcessingStep("evaluate", processor=processor, outputs=outputs, property_files=[report])
        decide = ConditionStep(
            "decide", conditions=[ConditionLessThan(JsonGet("evaluate", report, "error"), 1)]
        )
        pipeline = Pipeline("stale", steps=[evaluate, decide], sagemaker_session=session)
        pipeline.upsert()
        return pipeline.start()

    assert statuses(run(f"echo '{{\"error\": 0}}' >{OUT}/report.json"))["decide"] == "Succeeded"
    assert "did not write it" in run("true").describe()["FailureReason"]


def test_a_slip_in_the_steps_is_named(session):
    by_position = ConditionStep("decide", [ConditionLessThan(1, 2)])
    for steps, said in (
        ([by_position], "depends_on of decide has a ConditionLessThan"),
        ([], "has no steps"),
    ):
        pipeline = Pipeline("slip", steps=steps, sagemaker_session=session)
        pipeline.upsert()
        with pytest.raises(UsageError, match=said):
            pipeline.start()


def test_ctrl_c_does_not_let_start_return(session, training):
    session.job_options = JobOptions(on_log=lambda *_: os.kill(os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        start(session, training("train", "idle"))
