"""Run the named benchmarks, or all of them, one after another."""

import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
SHARED = {"harness", "run", "serving", "stock"}

if __name__ == "__main__":
    names = sys.argv[1:] or sorted({path.stem for path in HERE.glob("*.py")} - SHARED)
    statuses = []
    for name in names:
        print(f"\n== {name}", flush=True)
        statuses.append(subprocess.call([sys.executable, HERE / f"{name}.py"]))
    sys.exit(any(statuses))
