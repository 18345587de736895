"""The gate on images that are not ours, and on one TensorFlow release against another."""

import pytest

from support.gate import check, explained, findings, only
from support.peer_images import aws_toolkit_image, scikit_learn_image

pytestmark = pytest.mark.timeout(3600)


def test_aws_toolkits_lose_sigterm_and_are_approved(cpu_image, tmp_path):
    verdict = check(aws_toolkit_image(cpu_image), tmp_path, timeout=3600)
    assert verdict.decision == "approved", explained(verdict)
    assert "SIGTERM is lost" in verdict["contract.sigterm"].problem
    for mode in ("mnist", "two-hosts", "parameter-server", "mirrored"):
        assert verdict[f"training.{mode}"].outcome == "passed"


def test_scikit_learn_on_the_toolkit_is_approved_with_its_own_script(base_image, tmp_path):
    (tmp_path / "fit.py").write_text(
        "import os, joblib, numpy\n"
        "from sklearn.linear_model import RidgeClassifier\n"
        "data = os.environ['SM_CHANNEL_TRAINING']\n"
        "train, test = (numpy.load(f'{data}/{part}.npz') for part in ('train', 'test'))\n"
        "model = RidgeClassifier(alpha=10).fit(train['x'].reshape(-1, 784) / 255, train['y'])\n"
        "print('accuracy=%f' % model.score(test['x'].reshape(-1, 784) / 255, test['y']))\n"
        "joblib.dump(model, os.environ['SM_MODEL_DIR'] + '/model.joblib')\n"
    )
    image = scikit_learn_image(base_image)
    verdict = check(image, tmp_path)
    assert (verdict.decision, verdict.image.kind) == ("approved", "script-mode"), explained(verdict)
    assert findings(verdict) == {"contract.sigterm": "warned", "contract.failure": "warned"}
    assert [verdict[name].outcome for name in ("training.mnist", "model.loads")] == ["passed"] * 2

    policy = "job.script = 'fit.py'\nmetrics.accuracy = { regex = 'accuracy=(\\S+)', min = 0.75 }\n"
    verdict = check(image, tmp_path, *only("training", "model"), policy=policy)
    assert verdict.decision == "approved", explained(verdict)
    for name in ("training.thresholds", "model.format", "model.loads"):
        assert verdict[name].outcome == "passed", explained(verdict)


def test_keras_3_against_keras_2_as_the_baseline(cpu_image, keras2_image, tmp_path):
    verdict = check(cpu_image, tmp_path, "--baseline", keras2_image, *only("baseline"), timeout=3600)
    assert verdict.decision == "approved", explained(verdict)
    for name in ("accuracy", "layout", "model"):
        assert verdict[f"baseline.{name}"].outcome == "passed"
    assert "tensorflow-estimator 2.15.0 is gone" in verdict["baseline.packages"].problem
    assert verdict.baseline.frameworks["tensorflow"] == "2.15.1"


def test_going_back_to_keras_2_cannot_load_the_last_model(cpu_image, keras2_image, tmp_path):
    selection = only("baseline.model", "baseline.packages", "compat", "model")
    verdict = check(keras2_image, tmp_path, "--baseline", cpu_image, *selection, timeout=3600)
    assert findings(verdict) == {"baseline.model": "failed", "baseline.packages": "warned"}, explained(
        verdict
    )
    assert "Keras 3" in verdict["baseline.model"].problem
    assert any(row.what == "tensorflow" and row.worse for row in verdict.comparisons)


@pytest.mark.parametrize(
    ("instructions", "kind", "decision", "words"),
    [
        ('ENTRYPOINT ["/bin/sh", "-c", "exec \\"$0\\""]', "script-mode", "approved", ""),
        ('COPY fit.py /\nENTRYPOINT ["python", "/fit.py"]', "algorithm", "approved", ""),
        ("COPY fit.py /opt/ml/code/\nENV SAGEMAKER_PROGRAM=fit.py", "baked-program", "approved", ""),
        ("COPY fit.py /opt/ml/code/", "baked-program", "undecided", "set SAGEMAKER_PROGRAM"),
        ("COPY fit.py /opt/ml/code/requirements.in", "script-mode", "rejected", "an empty /opt/ml/code"),
    ],
    ids=["wrapper", "entrypoint-bypasses-it", "baked", "baked-but-unnamed", "stray-file-in-code"],
)
def test_the_kind_of_a_toolkit_image(make_image, base_image, tmp_path, instructions, kind, decision, words):
    files = {"fit.py": "open('/opt/ml/model/model.txt', 'w').write('weights')\n"}
    image = make_image(instructions, files, base=scikit_learn_image(base_image))
    verdict = check(image, tmp_path, *only("image.starts", "training.job", "model.present"))
    assert (verdict.image.kind, verdict.decision) == (kind, decision), explained(verdict)
    assert words in verdict["training.job"].remedy
