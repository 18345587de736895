"""The manual agrees with the code. The generated pages also pin the public interface."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from traingate.cli.main import build_parser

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
                assert build_parser().parse_args(shlex.split(line.partition(" > ")[0])[1:]).run_command
