"""Run each shell block of the manual in a folder that holds what the block speaks of."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.framework_images import catalogue_base
from support.gate import shell_image
from traingate.bundled import RESOURCES_DIR

ROOT = Path(__file__).parents[2]
RUN_ELSEWHERE = {
    "make gate": "CI runs make",
    "pip install": "test_installs.py",
    "openssl genpkey": "integration/release/test_buildspec.py",
    "grype ": "slow/scans, with a made-up database",
    "osv-scanner ": "slow/scans, with a made-up database",
    "--sagemaker": "integration/remote/test_ways_in.py, with a registry on loopback in place of ECR",
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


PAGES = ["README.md", *(f"docs/{path.name}" for path in sorted((ROOT / "docs").glob("*.md")))]
PAGES.remove("docs/walkthrough.md")  # It has a test of its own.
COMMANDS = {
    f"{page}-{number}": block
    for page in PAGES
    for number, block in enumerate(blocks(page, "sh"), start=1)
    if not any(sign in block for sign in RUN_ELSEWHERE)
}


@pytest.fixture(scope="module")
def real_names(base_image, cpu_image, keras2_image, server_image, make_image):
    sound = shell_image(make_image, "#!/bin/sh\necho 1 >/opt/ml/model/weights\n")
    return {
        "my-image:latest": cpu_image,
        "my-server:latest": server_image,
        "trainer:2.22": cpu_image,
        "trainer:2.15": keras2_image,
        "pytorch-trainer:2": catalogue_base("pytorch"),
        "trainer:jax": "traingate-test-manual:jax",
        "my-training:1": "traingate-test-manual:requirements",
        **dict.fromkeys(["my-image:1.3", "my-image:1.4", "my-trainer:1.4"], sound),
        "traingate build cpu --tensorflow": "traingate build cpu --tensorflow",  # Locking takes no base.
        "traingate build cpu": f"traingate build cpu --base-image {base_image}",
        "traingate selftest": f"traingate selftest --base-image {base_image}",
    }


@pytest.fixture(scope="module")
def project(keras2_image, tmp_path_factory):
    from traingate.jobs import build_request, run_job

    folder, mnist = tmp_path_factory.mktemp("project"), RESOURCES_DIR / "mnist"
    request = build_request(
        keras2_image, output=folder / "output", script=mnist / "mnist.py", inputs={"training": mnist / "data"}
    )
    shutil.copy(run_job(request).model_path, folder)
    subprocess.run(["tar", "-xzf", "model.tar.gz", "my_model.h5"], cwd=folder, check=True)
    shutil.copy(mnist / "mnist.py", folder / "train.py")
    shutil.copytree(mnist / "data", folder / "data")
    shutil.copytree(
        RESOURCES_DIR / "goldens", folder / "resources/goldens", ignore=shutil.ignore_patterns("*.tfgolden")
    )
    for name in ("docs", "goldens", "out", "rows"):
        (folder / name).mkdir()
    shutil.copy(folder / "model.tar.gz", folder / "out")
    (folder / "row.csv").write_text("1,2\n")
    shutil.copy(folder / "row.csv", folder / "rows")
    shutil.copy(next((RESOURCES_DIR / "goldens").glob("tf2.15-dense-h5*")), folder / "goldens")
    (folder / "test_it.py").write_text(blocks("docs/pytest.md", "python")[0])
    (folder / "recurrent.py").write_text(blocks("docs/goldens.md", "python")[0])
    return folder


@pytest.mark.parametrize("name", COMMANDS)
def test_the_block_works(name, project, real_names, tmp_path):
    folder = shutil.copytree(project, tmp_path / "project")
    for file, page in (("job", "jobs"), ("processing", "processing"), ("transform", "transform")):
        request = blocks(f"docs/{page}.md", "json")[0]
        (folder / f"{file}.json").write_text(request.replace("my-image:latest", real_names["my-image:1.4"]))
    if "--config traingate.toml" in COMMANDS[name]:
        (folder / "traingate.toml").write_text('job.inputs.training = "data"')
    model = {"ModelName": "my-model", "PrimaryContainer": {"Image": real_names["my-server:latest"]}}
    (folder / "model.json").write_text(json.dumps(model))
    script = re.sub("|".join(map(re.escape, real_names)), lambda match: real_names[match[0]], COMMANDS[name])
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", script],
        cwd=folder,
        env={**os.environ, "PATH": path},
        input="",
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
