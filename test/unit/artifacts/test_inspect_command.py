"""traingate inspect, as a user runs it."""

import json
import re
from pathlib import Path

import numpy as np

from support.archives import pack, served
from support.bundles import checkpoint_of
from support.command import traingate
from traingate.artifacts.findings import CATALOGUE


def test_the_whole_report(tmp_path):
    pack(tmp_path, files={**checkpoint_of({"w": np.array([[1, np.nan]])}, "run/c"), "notes.txt": b"hello"})
    done = traingate("inspect", "model.tar.gz", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (1, "")
    assert done.stdout.splitlines() == [
        "model.tar.gz",
        "├── notes.txt  (5 B, not checked)",
        "└── run/",
        "    ├── c.data-00000-of-00001  (8 B)",
        "    └── c.index  (110 B)",
        "",
        "run/c (checkpoint): 2 parameters, weights only",
        "  w  float32[1, 2]",
        "",
        "error model.non-finite: run/c has NaN or infinite values in w.",
        f"  {CATALOGUE['model.non-finite'][1]}",
        "",
        "warning serving.layout: TensorFlow Serving needs a saved_model.pb in a numbered folder, such as 1/. "
        "Found: run/c.index (checkpoint).",
        f"  {CATALOGUE['serving.layout'][1]}",
        "",
        "Broken: 1 model, 1 error, 1 warning, 1 file not checked. Not servable by TensorFlow Serving.",
    ]


def test_json_is_one_document_and_a_warning_exits_0(tmp_path):
    done = traingate("inspect", pack(tmp_path, files=served("export/")), "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["format"], report["servable"]) == (0, 1, False)
    assert [member["name"] for member in report["members"]] == list(served("export/"))
    (model,), (finding,) = report["models"], report["findings"]
    assert (model["path"], model["kind"], model["parameters"]) == ("export", "savedmodel", 43)
    assert (model["weights"][0]["shape"], model["weights"][0]["dtype"]) == ([4, 5], "float32")
    assert (finding["id"], finding["severity"]) == ("serving.layout", "warning")
    assert "model.export" in finding["remedy"]


def test_names_cannot_act_on_the_terminal_or_forge_a_line(tmp_path):
    done = traingate("inspect", pack(tmp_path, files={"\x1b[2J[red]\nSound: yes\udcff": b"x"}))
    assert r"\x1b[2J[red]\nSound: yes\udcff" in done.stdout
    assert done.stdout.splitlines()[-1].startswith("Not checked: 0 models")


def test_a_mistyped_path_is_bad_usage(tmp_path):
    pack(tmp_path, files=served())
    done = traingate("inspect", tmp_path / "model.tar.zg", "--json")
    assert (done.returncode, done.stdout) == (2, "")
    assert "Did you mean model.tar.gz?" in done.stderr


def test_the_manual_lists_every_finding_with_its_severity():
    manual = (Path(__file__).parents[3] / "docs" / "artifacts.md").read_text(encoding="utf-8")
    listed = dict(re.findall(r"^\| `([a-z]+\.[a-z-]+)` \| (error|warning) \|", manual, re.MULTILINE))
    assert listed == {id: severity for id, (severity, _) in CATALOGUE.items()}
