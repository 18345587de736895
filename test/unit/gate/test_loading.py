import numpy as np
import pytest

from traingate.artifacts import Model, Weight
from traingate.checks.core.outcomes import CouldNotCheck, Failed
from traingate.checks.model.loading import require_predicted
from traingate.probes.models import LoadedModel


def saved(path, kind, size=100):
    return Model(path, kind, (path,), weights=(Weight("w", (size,), "float32"),))


def loaded(model, **facts):
    return LoadedModel(location="model.tar.gz", path=model.path, kind=model.kind, **facts)


KERAS = saved("model.keras", "keras")
PREDICTS = loaded(KERAS, outputs={"y": np.ones(2)})


def test_a_model_that_loads_but_was_never_called_does_not_pass():
    with pytest.raises(CouldNotCheck, match=r"model\.keras loads, but"):
        require_predicted([KERAS], [loaded(KERAS)])


def test_another_model_of_the_same_framework_does_not_excuse_it():
    other = saved("1", "savedmodel")
    with pytest.raises(CouldNotCheck, match="1 loads, but"):
        require_predicted([KERAS, other], [PREDICTS, loaded(other)])


def test_an_export_that_the_image_cannot_run_is_excused_unless_it_is_the_larger_model():
    note = require_predicted([KERAS, saved("model.onnx", "onnx")], [PREDICTS])
    assert note == "model.keras predicts; model.onnx was not tried"
    with pytest.raises(CouldNotCheck, match="no ONNX Runtime"):
        require_predicted([KERAS, saved("model.onnx", "onnx", 10_000)], [PREDICTS])


def test_missing_code_shows_no_harm_and_any_other_error_does():
    pickle = saved("model.pkl", "pickle")
    with pytest.raises(CouldNotCheck, match=r"by itself: team\.Net"):
        require_predicted([pickle], [loaded(pickle, problem="no", _missing_code="team.Net")])
    with pytest.raises(Failed, match="bad node"):
        require_predicted([KERAS, pickle], [PREDICTS, loaded(pickle, problem="bad node")])
