"""The API page gives a meaning for every public name, and a type for every field."""

import dataclasses
import importlib
import inspect
import re
import runpy
from pathlib import Path

import pytest

GENERATOR = runpy.run_path(str(Path(__file__).parents[2] / "docs/api_page.py"))


@pytest.fixture(scope="module")
def page():
    return "\n".join(GENERATOR["api_page"]("")) + "\n"


def entry(page, module, name):
    section = page.split(f"\n## {module}\n")[1].split("\n## ")[0]
    return section.split(f"\n### {name}\n")[1].split("\n### ")[0]


def public_values():
    for module_name, names in GENERATOR["PUBLIC"].items():
        module = importlib.import_module(module_name)
        yield from ((module_name, name, getattr(module, name)) for name in names or module.__all__)


def test_every_module_class_and_function_has_a_meaning(page):
    assert [module for module in GENERATOR["PUBLIC"] if f"\n## {module}\n\n\n" in page] == []
    blank = [
        name
        for module, name, _ in public_values()
        if not re.search(r"\n```\n\n[^\n|]", entry(page, module, name))
    ]
    assert blank == []


def test_every_field_has_a_type_and_every_row_a_meaning(page):
    faulty = []
    for table in re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE):
        headings, _, *rows = (re.split(r"(?<!\\)\|", line)[1:-1] for line in table.splitlines())
        faulty += [row for row in rows if len(row) != len(headings) or not all(map(str.strip, row))]
    assert faulty == []


def test_the_source_gives_every_member_that_a_class_has_when_it_runs(page):
    missing = []
    for module, name, kind in public_values():
        if inspect.isclass(kind) and not issubclass(kind, BaseException):
            ours = [base for base in kind.__mro__ if base.__module__.startswith("traingate.")]
            members = {member for base in ours for member in vars(base)}
            if dataclasses.is_dataclass(kind):
                members |= {field.name for field in dataclasses.fields(kind)}
            listed = re.findall(rf"^\| `(?:{name}\.)?(\w+)", entry(page, module, name), re.MULTILINE)
            missing += [f"{name}.{member}" for member in members - set(listed) if member[0] != "_"]
    assert missing == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("JobResult", '| `status` | `Literal["Completed", "Failed", "Stopped"]` |'),
        ("JobOptions", "| `shm_bytes` | `int \\| None` | `None` |"),
        ("TrainingJob", "| `wait() -> JobResult` |"),
        ("StartError", "| `log_tail` | `str` |"),
        ("build_request", "output: str | Path,"),
    ],
)
def test_types_are_written_out(page, name, text):
    assert text in entry(page, "traingate.jobs", name)
