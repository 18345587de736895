"""SDK v3's MPI driver gives mpirun one host's count of ranks as the count for the whole job."""

from pathlib import Path
from typing import Any

from sagemaker.train.distributed import MPI

_THE_FAULT = "num_processes=process_count,"  # A release that mends it gets no notice.
_RANK_OPTIONS = {"-np", "--np", "-n", "--n", "-c"}


def too_few_ranks(distributed: Any, compute: Any) -> str | None:
    """Return a notice if a trainer with these settings would leave hosts idle."""
    if not isinstance(distributed, MPI) or _RANK_OPTIONS & set(distributed.mpi_additional_options or ()):
        return None
    hosts = sum(group.instance_count or 1 for group in compute.instance_groups or [compute])
    driver = Path(distributed.driver_dir, distributed.driver_script)
    if hosts < 2 or _THE_FAULT not in driver.read_text(encoding="utf-8"):
        return None
    each = distributed.process_count_per_node
    total = each * hosts if each else "TOTAL"
    return (
        f"SDK v3's MPI starts too few ranks, here and on SageMaker: it gives mpirun the count for one host, so "
        f"only the first of the {hosts} hosts trains. Give the job's total yourself, with "
        f'mpi_additional_options=["-np", "{total}"].'
    )
