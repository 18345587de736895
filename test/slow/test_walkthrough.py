"""Follow docs/walkthrough.md: save its files, run its commands, and find the output that it shows."""

import os
import re
import subprocess
import sys
from pathlib import Path

from support.building import buildable
from support.framework_images import catalogue_base
from support.jobs import write_files
from support.registries import Registry

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(
    r"(?:^`(?P<file>\S+)`:\n\n)?^```(?P<language>\w+)\n(?P<text>.*?)^```", re.DOTALL | re.MULTILINE
)
OURS = "traingate-test-walkthrough:1"


def is_shown(line, output):
    """An ellipsis stands for whatever differs from run to run."""
    return re.search("(?m)^" + ".*".join(map(re.escape, line.split("…"))) + "$", output)


def test_the_walkthrough(make_image, tmp_path):
    # The tests pull nothing, so a Python that already has scikit-learn stands in for the page's base.
    base = make_image(
        "RUN pip uninstall --yes sagemaker-training && rm /usr/local/bin/train",
        base=catalogue_base("toolkit"),
    )
    folder, outputs = tmp_path / "project", []
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with Registry(tmp_path / "registry") as registry:
        names = {
            "python:3.12-slim": buildable(base),
            "registry.example.com/ml/fruit": f"{registry.host}/ml/fruit",
            "fruit:1": OURS,
        }
        page = (ROOT / "docs/walkthrough.md").read_text(encoding="utf-8")
        page = re.sub("|".join(map(re.escape, names)), lambda match: names[match[0]], page)
        for block in BLOCK.finditer(page):
            if block["file"]:
                write_files(folder, {block["file"]: block["text"]})
                (folder / block["file"]).chmod(0o644)
            elif block["language"] == "sh":
                done = subprocess.run(
                    ["sh", "-ec", block["text"]],
                    cwd=folder,
                    env=os.environ | {"PATH": path},
                    capture_output=True,
                    text=True,
                )
                outputs.append(done.stdout)
            else:
                assert [
                    line for line in block["text"].splitlines() if not is_shown(line, done.stdout)
                ] == [], done.stdout + done.stderr
    assert done.returncode == 0, done.stderr
    # The README's sample is this page's second rejection.
    (sample,) = re.findall(r"```text\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)
    lines = sample.replace("fruit:1", OURS).splitlines()
    assert [line for line in lines if line != "…" and not is_shown(line, outputs[2])] == []
