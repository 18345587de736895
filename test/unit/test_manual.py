"""The manual agrees with the code. The generated pages also pin the public interface."""

import json
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from traingate.cli.main import parse
from traingate.gate.check_list import SAMPLES_FILE, catalogue
from traingate.selftest.catalogue import load_cases

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_generated_pages_have_not_drifted():
    for path, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text, (
            "If the change only adds to the public interface, run `python docs/generate.py`. "
            "Nothing that was released may go."
        )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_parse(page):
    text = page.read_text(encoding="utf-8")
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
        for line in block.replace("\\\n", " ").splitlines():
            if line.startswith("traingate "):
                assert parse(shlex.split(line.partition(" > ")[0])[1:]).run_command


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_a_section_find_its_heading(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text(encoding="utf-8"))
    lost = [
        (target, anchor)
        for target, anchor in links
        if anchor not in anchors_of(page.parent / target if target else page)
    ]
    assert lost == []


def test_the_table_of_variables_has_each_one_that_a_user_may_set():
    set_by_traingate = {"GATE_SETTINGS", "GATE_LIFELINE", "GATE_JOB", "BASELINE_JOB"}
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "src").rglob("*.py"))
    page = (ROOT / "docs/variables.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| `TRAINGATE_(\w+)`", page, re.MULTILINE)
    assert set(listed) == set(re.findall(r'"TRAINGATE_(\w+)"', source)) - set_by_traingate


def test_the_sample_check_registers_itself():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    (sample,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    listing = "from traingate.checks.core.catalogue import known_checks; print(*known_checks())"
    # In a process of its own, as nothing takes a check out of the catalogue again.
    assert (
        "model.size" in subprocess.check_output([sys.executable, "-c", sample + listing], text=True).split()
    )


def test_each_check_has_a_sample_from_a_case_that_trips_it():
    samples, cases = json.loads(SAMPLES_FILE.read_text()), {case.name: case for case in load_cases()}
    assert {entry["id"] for entry in catalogue()} - samples.keys() == {
        "gpu.training"
    }  # Its case needs a GPU.
    assert {name: cases[sample["case"]].check for name, sample in samples.items()} == {
        name: name for name in samples
    }
