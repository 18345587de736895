"""The gate on images of Debian's PyTorch, scikit-learn and XGBoost."""

import pytest

from support.gate import check, explained, findings, only
from support.launcher import OLD_TORCHRUN_STARTS
from support.saving import copying_image, saved_by, stacked
from traingate.daemon.containers import run_once

PACKAGES = "/usr/lib/python3/dist-packages"
TORCHRUN_STARTS = "".join(
    f"job.environment.{name} = '{value}'\n" for name, value in OLD_TORCHRUN_STARTS.items()
)
MODELS = """
import joblib, torch
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

class Own:
    def __init__(self): self.weights = random.rand(4)

joblib.dump(LogisticRegression().fit(rows, classes), folder("linear") + "/model.joblib")
torch.save(torch.nn.Linear(4, 2).state_dict(), folder("scaled") + "/model.pth")
joblib.dump(StandardScaler().fit(rows), "scaled/scaler.joblib")
pickle.dump(Own(), open(folder("own") + "/model.pkl", "wb"))
"""
TEAM_TESTS = """
def test_the_old_artifact_is_at_hand(baseline_job, gate_job, run_in_image):
    assert baseline_job.model_path != gate_job.model_path
    assert run_in_image("ls /opt/ml/model", model=baseline_job).stdout == "model.joblib\\n"
"""


@pytest.fixture(scope="module")
def saving(old_frameworks_image, tmp_path_factory):
    saved = saved_by(old_frameworks_image, MODELS, tmp_path_factory.mktemp("saved"))
    return lambda name: copying_image(old_frameworks_image, saved / name)


def test_an_image_on_aws_toolkit_trains_in_each_framework_and_under_torchrun(old_frameworks_image, tmp_path):
    names = only("image.frameworks", "training", "model")
    policy = TORCHRUN_STARTS + "job.environment.SAGEMAKER_PROGRAM = 'only-for-our-own-job.py'"
    verdict = check(old_frameworks_image, tmp_path, *names, policy=policy)
    assert (findings(verdict), verdict.decision) == ({}, "approved"), explained(verdict)
    for title in ("PyTorch", "XGBoost", "scikit-learn"):
        assert title in verdict["image.frameworks"].note
        assert f"{title} accuracy 9" in verdict["training.mnist"].note
    assert verdict["training.torchrun"].note.startswith("2 ranks on 2 hosts, accuracy 9")
    assert verdict["training.two-hosts"].outcome == "passed"
    assert (verdict["training.mpi"].outcome, verdict["training.mpi"].could_not_check) == ("skipped", False)
    assert verdict["model.loads"].note == "model.pt predicts, weights.pth loads as 4 tensors"
    assert "loads" in verdict.proven
    assert "TensorFlow Serving" not in (tmp_path / "traingate-report" / "report.json").read_text()


def test_a_torchrun_that_cannot_start_rejects_only_if_the_team_uses_it(old_frameworks_image, tmp_path):
    for policy, outcome in (("", "warned"), ("job.distribution = 'torchrun'", "failed")):
        result = check(old_frameworks_image, tmp_path, *only("training.torchrun"), policy=policy)[
            "training.torchrun"
        ]
        assert (result.outcome, "crashes as it starts" in result.problem) == (outcome, True), result.problem


def test_an_image_with_no_torchrun_is_skipped(old_frameworks_image, tmp_path):
    image = stacked(old_frameworks_image, {}, without=["/usr/bin/torchrun"])
    result = check(image, tmp_path, *only("training.torchrun"))["training.torchrun"]
    assert (result.outcome, result.problem) == ("skipped", "The image has no torchrun.")


def test_every_broken_framework_is_named_and_a_crash_counts(old_frameworks_image, tmp_path):
    listing = f"ls /usr/lib/*/libtorch_cpu.so* {PACKAGES}/sklearn/tree/_splitter.*.so"
    image = stacked(
        old_frameworks_image,
        {f"{PACKAGES}/xgboost/__init__.py": "import os; os.abort()"},
        without=run_once(old_frameworks_image, ["sh", "-c", listing]).stdout.split(),
    )
    verdict = check(image, tmp_path, *only("image.frameworks"))
    problems = {found.key: found.problem for found in verdict["image.frameworks"].findings}
    assert verdict.decision == "rejected"
    assert "libtorch_cpu" in problems["torch"]
    assert "sklearn.tree" in problems["scikit-learn"]
    assert "cannot be imported: Python ends with" in problems["xgboost"]


def test_a_framework_is_tried_with_the_variables_that_the_job_gets(old_frameworks_image, tmp_path):
    image = stacked(old_frameworks_image, {"/shadow/xgboost/__init__.py": "raise ImportError('the shadow')"})
    policy = "job.environment.PYTHONPATH = '/shadow'"
    verdict = check(image, tmp_path, *only("image.frameworks"), policy=policy)
    assert [(found.key, "the shadow" in found.problem) for found in verdict["image.frameworks"].findings] == [
        ("xgboost", True)
    ]


def test_the_policys_distribution_reaches_its_job(old_frameworks_image, tmp_path):
    (tmp_path / "fit.py").write_text("import os\nprint('world=' + os.environ['WORLD_SIZE'])\n")
    policy = """
    job.script = "fit.py"
    job.hosts = 2
    job.distribution = "torchrun"
    metrics.world = { regex = 'world=(\\d+)', min = 2, max = 2 }
    """
    verdict = check(
        old_frameworks_image, tmp_path, *only("training.thresholds"), policy=TORCHRUN_STARTS + policy
    )
    assert verdict["training.thresholds"].note == "world = 2, world = 2", explained(verdict)


def test_a_pickle_of_the_teams_class_is_proven_only_by_their_command(saving, tmp_path):
    image, names = saving("own"), only("model.loads", "model.inspect", "model.format")
    verdict = check(image, tmp_path, *names)
    assert (findings(verdict), verdict["model.loads"].could_not_check) == ({"model.inspect": "warned"}, True)
    assert "by itself: __main__.Own" in verdict["model.loads"].problem
    program = "import pickle\\nclass Own: pass\\npickle.load(open('/opt/ml/model/model.pkl', 'rb')).weights"
    verdict = check(image, tmp_path, *names, policy=f'model.load = ["python", "-c", "{program}"]')
    assert (findings(verdict), verdict["model.loads"].outcome) == ({}, "passed"), explained(verdict)


def test_an_old_model_must_predict_the_same(saving, tmp_path):
    old = saving("linear")
    (tmp_path / "test_team.py").write_text(TEAM_TESTS)
    same = check(
        stacked(old, {"/again": ""}),
        tmp_path,
        f"--baseline={old}",
        *only("baseline.model", "tests"),
        policy="tests = ['test_team.py']",
    )
    assert (findings(same), same["baseline.model"].note) == ({}, "model.joblib predicts the same"), explained(
        same
    )
    assert same["tests.test_team.py::test_the_old_artifact_is_at_hand"].outcome == "passed"

    # The classes stay as they were, and only the scores change.
    path = f"{PACKAGES}/sklearn/linear_model/_base.py"
    patched = run_once(old, ["sed", "s/expit(prob, out=prob)/expit(prob * 2, out=prob)/", path]).stdout
    changed = check(stacked(old, {path: patched}), tmp_path, f"--baseline={old}", *only("baseline.model"))
    assert findings(changed) == {"baseline.model": "failed"}
    assert "predict_proba differs" in changed["baseline.model"].problem


def test_the_old_models_scaler_must_load_too(saving, tmp_path):
    old = saving("scaled")
    new = stacked(old, {}, without=[f"{PACKAGES}/sklearn"])
    verdict = check(new, tmp_path, f"--baseline={old}", *only("baseline.model"))
    assert [found.key for found in verdict["baseline.model"].findings] == ["scaler.joblib"], explained(
        verdict
    )
