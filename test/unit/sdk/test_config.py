import jsonschema
import pytest
from sagemaker.config import validate_sagemaker_config
from sagemaker.estimator import Estimator

from traingate.sdk import LocalSession


def test_our_defaults_which_are_never_validated_are_valid():
    assert validate_sagemaker_config(LocalSession().sagemaker_config) is None


def test_a_config_that_the_user_has_changed_is_validated():
    session = LocalSession()
    session.sagemaker_config["SageMaker"]["TrainingJob"]["NoSuchSetting"] = 1
    with pytest.raises(jsonschema.ValidationError, match="NoSuchSetting"):
        Estimator("image", instance_count=1, instance_type="local", sagemaker_session=session)
