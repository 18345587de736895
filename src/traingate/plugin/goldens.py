"""Collect each golden file as a test. The first of them to run replays all that were selected."""

from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from traingate.errors import TraingateError
from traingate.text import printable

# By image and file: a Replay, or the error that stood in its way.
_RESULTS = pytest.StashKey[dict[tuple[str, Path], Any]]()


class GoldenFile(pytest.Module):
    """A module with one test, so that fixtures and their parameters work as for any other."""


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.suffix != ".tfgolden" or file_path.name.startswith("._"):
        return None

    def test_replays(image_uri: str, request: pytest.FixtureRequest) -> None:
        results = request.session.stash.setdefault(_RESULTS, {})
        if (image_uri, file_path) not in results:
            selected = [item.path for item in request.session.items if isinstance(item.parent, GoldenFile)]
            results.update(_replay(image_uri, list(dict.fromkeys(selected))))
        result = results[image_uri, file_path]
        if isinstance(result, TraingateError) or not result.passed:
            pytest.fail(printable(f"{result.problem}\n{result.remedy}"), pytrace=False)

    module = ModuleType(file_path.stem)
    vars(module).update(__file__=str(file_path), test_replays=test_replays)
    collector: GoldenFile = GoldenFile.from_parent(parent, path=file_path)
    collector.obj = module
    test_replays.__test__ = True  # type: ignore[attr-defined]  # Whatever `python_functions` says.
    test_replays.__module__ = module.__name__
    return collector


def _replay(image: str, paths: list[Path]) -> dict[tuple[str, Path], Any]:
    from traingate.goldens import read_golden, replay_goldens

    results: dict[Path, Any] = {}
    goldens = []
    for path in paths:
        try:
            goldens.append(read_golden(path))
        except TraingateError as error:
            results[path] = error
    try:
        results.update({replay.golden.path: replay for replay in replay_goldens(image, goldens)})
    except TraingateError as error:
        results.update({golden.path: error for golden in goldens})
    return {(image, path): result for path, result in results.items()}
