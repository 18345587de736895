"""Write the reference pages from the code: `python docs/generate.py`. A unit test fails when they drift."""

import argparse
import runpy
from collections.abc import Iterator
from pathlib import Path

from traingate.cli.main import COMMANDS, build_parser
from traingate.gate import check_list as reference

GENERATED = "<!-- Written by docs/generate.py. -->"

EXIT_STATUSES = """\
| Exit status | Meaning |
|---|---|
| 0 | good |
| 1 | the job failed, the artifact is broken, or the image is rejected |
| 2 | bad usage, configuration or request |
| 3 | could not decide: no Docker, no such image, or a required check did not run |
| 130 | interrupted by Ctrl-C, SIGTERM or SIGHUP |"""


def commands_page() -> Iterator[str]:
    yield from ("# Commands", "", GENERATED, "", EXIT_STATUSES)
    for name, parser in _subcommands(build_parser()).items():
        yield from _command(f"traingate {name}", parser, COMMANDS[name])


def _subcommands(parser: argparse.ArgumentParser) -> dict[str, argparse.ArgumentParser]:
    groups = [action for action in parser._actions if isinstance(action, argparse._SubParsersAction)]
    return dict(groups[0].choices) if groups else {}


def _command(title: str, parser: argparse.ArgumentParser, summary: str) -> Iterator[str]:
    yield from ("", f"## {title}", "")
    if summary:
        yield from (f"{summary[0].upper()}{summary[1:].rstrip('.')}.", "")
    skipped = (argparse._HelpAction, argparse._SubParsersAction)
    actions = [action for action in parser._actions if not isinstance(action, skipped)]
    if actions:
        yield from ("| Argument | Meaning |", "|---|---|")
    for action in actions:
        choices = "|".join(map(str, action.choices or ()))
        value = "" if action.nargs == 0 else action.metavar or choices or action.dest.upper()
        words = f"{', '.join(action.option_strings)} {value}".strip()
        cells = (f"`{words}`", (action.help or "") % vars(action))
        yield "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"
    for name, child in _subcommands(parser).items():
        yield from _command(f"{title} {name}", child, child.description or "")


def pages() -> dict[Path, str]:
    folder = Path(__file__).parent
    # By path, as this folder is not on `sys.path` when a test loads this file.
    api_page = runpy.run_path(str(folder / "api_page.py"))["api_page"]
    causes_page = runpy.run_path(str(folder / "causes_page.py"))["causes_page"]
    return {
        folder / "causes.md": "\n".join(causes_page(GENERATED)) + "\n",
        folder / "commands.md": "\n".join(commands_page()).replace("\n\n\n", "\n\n").rstrip() + "\n",
        folder / "api.md": "\n".join(api_page(GENERATED)) + "\n",
        folder / "checks.md": reference.markdown().rstrip() + "\n",
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
