"""traingate golden record | replay | show"""

import argparse
import json
import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from traingate.errors import ExitStatus, UsageError
from traingate.goldens import Recording, Replay, bundled_goldens, find_goldens, record_goldens, replay_goldens
from traingate.goldens.describe import describe, summary
from traingate.goldens.files import KINDS
from traingate.goldens.values import read_values
from traingate.text import printable

JSON_FORMAT = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(name: str, purpose: str, handler: Any) -> argparse.ArgumentParser:
        added: argparse.ArgumentParser = actions.add_parser(
            name, help=purpose, description=purpose, allow_abbrev=False
        )
        added.set_defaults(run_action=handler)
        return added

    record = action("record", "make a golden inside an image", _record)
    _add_record_arguments(record)
    replay = action("replay", "run goldens inside an image, with no network", _replay)
    replay.add_argument("image", metavar="IMAGE")
    replay.add_argument("paths", metavar="PATH", nargs="*", help="goldens, or folders of them")
    replay.add_argument("--bundled", action="store_true", help="replay traingate's own goldens too")
    replay.add_argument("--gpu", action="store_true", help="give the container the GPUs")
    show = action("show", "print goldens for a reviewer", _show)
    show.add_argument("paths", metavar="PATH", nargs="+", help="goldens, or folders of them")
    for each in (record, replay):
        each.add_argument("--timeout", metavar="SECONDS", type=seconds, default=600, help="default: 600")
    for each in (record, replay, show):
        each.add_argument("--json", action="store_true", help="print one JSON document")


def _add_record_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("image", metavar="IMAGE")
    add("source", metavar="SOURCE", help="a model.tar.gz, a saved model, or a .py script with build()")
    add(
        "-o",
        "--output",
        metavar="PATH",
        default="goldens",
        help="folder or .tfgolden file (default: goldens)",
    )
    add("--name", help="default: the source's name")
    add("--overwrite", action="store_true", help="replace a golden that exists")
    add(
        "--format",
        dest="kind",
        choices=KINDS,
        help="how to save a script's model; which to take of an archive",
    )
    add("--model", metavar="PATH", help="which model of the archive")
    add("--builder", metavar="NAME", default="build", help="the script's function (default: build)")
    add("--inputs", metavar="FILE", type=Path, help=".npy, .npz or JSON (default: the script's, or made up)")
    add("--expected", metavar="FILE", type=Path, help="outputs known from earlier (default: the model's now)")
    add("--signature", metavar="NAME", help="of a SavedModel (default: serving_default)")
    add("--function", metavar="NAME", help="a SavedModel's function, in place of a signature")
    add("--input-tensor", metavar="NAME", help="of a checkpoint's graph (default: x:0)")
    add("--output-tensor", metavar="NAME", help="of a checkpoint's graph (default: y:0)")
    add("--import", dest="imports", metavar="MODULE", action="append", default=[], help="before each load")
    add("--atol", type=float, default=Recording.atol, help="absolute tolerance (default: %(default)g)")
    add("--rtol", type=float, default=Recording.rtol, help="relative tolerance (default: %(default)g)")


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return min(float(text), 10**7)


def run(arguments: argparse.Namespace) -> int:
    return int(arguments.run_action(arguments))


def _record(arguments: argparse.Namespace) -> ExitStatus:
    options = {name: getattr(arguments, name) for name in Recording.__dataclass_fields__}
    options.update({name: read_values(options[name]) for name in ("inputs", "expected") if options[name]})
    (golden,) = record_goldens(
        arguments.image, [Recording(**options)], overwrite=arguments.overwrite, timeout=arguments.timeout
    )
    print(_document([summary(golden)]) if arguments.json else printable(str(golden.path)))
    return ExitStatus.GOOD


def _show(arguments: argparse.Namespace) -> ExitStatus:
    goldens = find_goldens(arguments.paths)
    text = "\n\n".join(map(describe, goldens))
    print(_document([summary(golden) for golden in goldens]) if arguments.json else printable(text))
    return ExitStatus.GOOD


def _replay(arguments: argparse.Namespace) -> ExitStatus:
    if not arguments.paths and not arguments.bundled:
        raise UsageError(
            "There is nothing to replay.", "Name the image and then a folder of goldens, or pass --bundled."
        )
    goldens = [*find_goldens(arguments.paths), *(bundled_goldens() if arguments.bundled else [])]
    replays = replay_goldens(arguments.image, goldens, timeout=arguments.timeout, gpus=arguments.gpu)
    rows = [_row(replay) for replay in replays]
    print(_document(rows, versions=replays[0].runtime) if arguments.json else printable(_table(replays)))
    outcomes = {replay.outcome for replay in replays if not replay.known_break}
    if outcomes - {"passed", "not-run"}:
        return ExitStatus.FAILED
    return ExitStatus.GOOD if outcomes == {"passed"} else ExitStatus.UNDECIDED


def _row(replay: Replay) -> dict[str, Any]:
    facts = {key: getattr(replay, key) for key in ("outcome", "problem", "remedy", "known_break")}
    return {"name": replay.golden.name, "path": str(replay.golden.path), "kind": replay.golden.kind, **facts}


def _document(goldens: list[dict[str, Any]], **more: Any) -> str:
    return json.dumps({"format": JSON_FORMAT, **more, "goldens": goldens}, indent=2)


def _table(replays: Sequence[Replay]) -> str:
    labels = ["known break" if replay.known_break else replay.outcome.replace("-", " ") for replay in replays]
    lines = []
    for label, replay in zip(labels, replays, strict=True):
        golden = replay.golden
        lines.append(f"{label:<18}{golden.name if golden.bundled else golden.path}")
        details = f"{replay.problem.removeprefix(f'{golden.name}: ')}\n{replay.remedy}".strip()
        lines += [f"    {line}" for line in details.splitlines()]
    return "\n".join([*lines, ", ".join(f"{label}: {count}" for label, count in Counter(labels).items())])
