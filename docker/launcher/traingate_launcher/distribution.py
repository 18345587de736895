"""Turn a job's distribution settings into TF_CONFIG, with the roles and ports of AWS's TensorFlow toolkit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from traingate_launcher.failure import JobFailedError

_PARAMETER_SERVER = "sagemaker_parameter_server_enabled"
_MIRRORED = "sagemaker_multi_worker_mirrored_strategy_enabled"
_UNSUPPORTED = {
    "sagemaker_mpi_enabled": "MPI",
    "sagemaker_distributed_dataparallel_enabled": "SageMaker data parallelism (smdistributed)",
    "sagemaker_pytorch_ddp_enabled": "PyTorch DDP",
    "sagemaker_pytorch_xla_multi_worker_enabled": "PyTorch XLA",
    "sagemaker_torch_distributed_enabled": "torch.distributed",
}


@dataclass(frozen=True)
class Distribution:
    hosts: Sequence[str]
    tf_config: Mapping[str, Any]
    server_config: Mapping[str, Any] | None = None
    """The TF_CONFIG of this host's parameter server, if it has one."""


def plan(settings: Mapping[str, Any], hosts: Sequence[str], current_host: str) -> Distribution | None:
    """Return None if this host runs on its own. `hosts` are those that the distribution covers, in order."""
    # The generic Estimator sends "True" and "False" as text.
    enabled = {name for name, value in settings.items() if str(value).lower() in ("true", "1")}
    for setting, name in _UNSUPPORTED.items():
        if setting in enabled:
            raise JobFailedError(
                f"This image does not support the {name} distribution ({setting}). "
                "Use parameter_server or multi_worker_mirrored_strategy, or an image that has it."
            )
    if not enabled & {_PARAMETER_SERVER, _MIRRORED}:
        return None
    if not hosts:
        raise JobFailedError(
            "A distribution is enabled, but sagemaker_distribution_instance_groups names none of the job's "
            "instance groups."
        )
    if current_host not in hosts:
        return None
    index = hosts.index(current_host)
    if _PARAMETER_SERVER in enabled and len(hosts) > 1:
        cluster = {"master": _at(hosts[:1], 2222), "ps": _at(hosts, 2223), "worker": _at(hosts[1:], 2222)}
        own = _config(cluster, "worker", index - 1) if index else _config(cluster, "master", 0)
        return Distribution(hosts, own, _config(cluster, "ps", index))
    if _MIRRORED in enabled:
        return Distribution(hosts, _config({"worker": _at(hosts, 8890)}, "worker", index))
    return None


def _at(hosts: Sequence[str], port: int) -> list[str]:
    return [f"{host}:{port}" for host in hosts]


def _config(cluster: Mapping[str, list[str]], role: str, index: int) -> dict[str, Any]:
    return {"cluster": cluster, "environment": "cloud", "task": {"index": index, "type": role}}
