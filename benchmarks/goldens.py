"""Replay 20 goldens against replaying one, whole command against whole command."""

import shutil
import sys
import tempfile
from pathlib import Path

from harness import median_seconds, report

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

from support.command import traingate
from support.peer_images import our_cpu_image
from traingate.goldens import bundled_goldens, replay_goldens


def folder_of(goldens, folder):
    folder.mkdir()
    for number, golden in enumerate(goldens):
        shutil.copyfile(golden.path, folder / f"{number}.tfgolden")
    return folder


def replay(image, folder):
    done = traingate("golden", "replay", image, folder)
    assert done.returncode == 0, done.stdout + done.stderr


def main():
    image = our_cpu_image()
    # A golden that does not load costs less than one that runs, so only those that pass count.
    passing = [result.golden for result in replay_goldens(image, bundled_goldens()) if result.passed]
    smallest = next(golden for golden in passing if golden.name == "tf2.22-dense-keras")
    print(f"{len(passing)} bundled goldens pass in {image}; they are repeated in turn to make 20")
    with tempfile.TemporaryDirectory() as scratch:
        one = folder_of([smallest], Path(scratch, "one"))
        twenty = folder_of((passing * 20)[:20], Path(scratch, "twenty"))
        times = median_seconds(
            {"1 golden": lambda: replay(image, one), "20 goldens": lambda: replay(image, twenty)}
        )
    report("20 goldens / 1 golden", times["20 goldens"] / times["1 golden"], at_most=2)


if __name__ == "__main__":
    main()
