import pytest
from traingate_launcher.distribution import plan
from traingate_launcher.failure import JobFailedError

from support.launcher import MIRRORED, PARAMETER_SERVER

HOSTS = ["algo-3", "algo-1", "algo-2"]  # An instance group's hosts come in any order.


@pytest.mark.parametrize(
    ("host", "role", "index", "server_index"),
    [("algo-3", "master", 0, 0), ("algo-1", "worker", 0, 1), ("algo-2", "worker", 1, 2)],
)
def test_parameter_server_roles(host, role, index, server_index):
    cluster = {
        "master": ["algo-3:2222"],
        "worker": ["algo-1:2222", "algo-2:2222"],
        "ps": ["algo-3:2223", "algo-1:2223", "algo-2:2223"],
    }
    found = plan(PARAMETER_SERVER, HOSTS, host)
    assert found.tf_config == {
        "cluster": cluster,
        "environment": "cloud",
        "task": {"type": role, "index": index},
    }
    assert found.server_config["task"] == {"type": "ps", "index": server_index}


def test_mirrored_roles():
    found = plan(MIRRORED, HOSTS, "algo-2")
    assert found.tf_config == {
        "cluster": {"worker": ["algo-3:8890", "algo-1:8890", "algo-2:8890"]},
        "environment": "cloud",
        "task": {"type": "worker", "index": 2},
    }
    assert found.server_config is None


def test_one_host_needs_no_parameter_server_but_can_be_mirrored():
    assert plan(PARAMETER_SERVER, ["algo-1"], "algo-1") is None
    assert plan(MIRRORED, ["algo-1"], "algo-1").tf_config["cluster"] == {"worker": ["algo-1:8890"]}


def test_a_host_in_another_instance_group_runs_alone():
    assert plan(MIRRORED, HOSTS, "algo-4") is None


def test_a_distribution_that_covers_no_host_fails():
    with pytest.raises(JobFailedError, match="instance groups"):
        plan(MIRRORED, [], "algo-1")


@pytest.mark.parametrize("value", [True, "True"])
@pytest.mark.parametrize(
    "name",
    ["mpi", "distributed_dataparallel", "pytorch_ddp", "pytorch_xla_multi_worker", "torch_distributed"],
)
def test_unsupported_distributions_fail(name, value):
    with pytest.raises(JobFailedError, match=f"does not support .*sagemaker_{name}_enabled"):
        plan({f"sagemaker_{name}_enabled": value}, HOSTS, "algo-1")


@pytest.mark.parametrize("value", [False, "False"])
def test_a_setting_that_is_off_is_off_in_both_encodings(value):
    assert (
        plan({"sagemaker_mpi_enabled": value, "sagemaker_parameter_server_enabled": value}, HOSTS, "algo-1")
        is None
    )
