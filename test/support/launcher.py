"""Start small scripts under our launcher."""

import tarfile
import textwrap

import pytest

from traingate.jobs import JobOptions, build_request, start_job

PARAMETER_SERVER = {"sagemaker_parameter_server_enabled": True}
MIRRORED = {"sagemaker_multi_worker_mirrored_strategy_enabled": True}


@pytest.fixture
def launch(cpu_image, tmp_path_factory):
    """launch(source or {name: source}, ...) starts a job. The first file is the entry point."""
    jobs = []

    def start(files, *, image=cpu_image, options=None, edit=None, **settings):
        folder = tmp_path_factory.mktemp("code")
        files = {"job.py": files} if isinstance(files, str) else files
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            data = content if isinstance(content, bytes) else textwrap.dedent(content).lstrip().encode()
            (folder / name).write_bytes(data)
        request = build_request(
            image,
            output=tmp_path_factory.mktemp("output"),
            script=next(iter(files)),
            source_dir=folder,
            isolated=True,
            max_seconds=400,
            **settings,
        )
        if edit:
            edit(request)
        jobs.append(start_job(request, JobOptions(**(options or {}))))
        return jobs[-1]

    yield start
    for job in jobs:
        job.abort()


def saved(archive_path):
    """Return the text of each file in an archive."""
    assert archive_path, "the job saved nothing"
    with tarfile.open(archive_path) as archive:
        return {
            member.name: archive.extractfile(member).read().decode() for member in archive if member.isfile()
        }
