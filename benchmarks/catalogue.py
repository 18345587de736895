"""Put the catalogue of broken and sound images through the gate, and through stock local mode.

    python benchmarks/catalogue.py [--stock-only] [CASE...]

Stock local mode gets the test that teams write for it: `fit` must return, and model.tar.gz must hold the
expected names. It runs the job of the case's policy, or else the job that the gate's check would run.
"""

import argparse
import os
import queue
import shutil
import tarfile
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from stock import StockLocalMode

from traingate.bundled import MNIST_DIR
from traingate.checks.evidence.mnist_jobs import distributed, one_host, two_hosts
from traingate.frameworks import hugging_face, pytorch, scikit_learn, tensorflow, xgboost
from traingate.frameworks.distributions import DISTRIBUTIONS
from traingate.machine import usable_cores
from traingate.selftest.building import Builder
from traingate.selftest.catalogue import TENSORFLOW, load_cases, select
from traingate.selftest.run import run_cases

SAVES_A_FILE = 'open("/opt/ml/model/model.txt", "w").write("weights")\n'
STOCK_AT_ONCE = 3  # It spends much of each job waiting for Compose.
FRAMEWORK_OF_BASE = {
    TENSORFLOW: tensorflow.TENSORFLOW,
    "pytorch": pytorch.PYTORCH,
    "debian-frameworks": pytorch.PYTORCH,
    "transformers": hugging_face.TRANSFORMERS,
    "xgboost": xgboost.XGBOOST,
}


def mnist_mode(case):
    """The MNIST job that is likeliest to show the case's fault, or None if it has no framework."""
    framework = FRAMEWORK_OF_BASE.get(case.base)
    if (case.base, case.check) == ("toolkit", "image.frameworks"):
        framework = scikit_learn.SCIKIT_LEARN
    modes = [*map(distributed, DISTRIBUTIONS.values()), *([two_hosts(framework)] if framework else [])]
    return next((mode for mode in modes if mode.check_id == case.check), framework and one_host(framework))


def job_for(case, folder):
    rules = tomllib.loads(case.policy).get("job", {})
    # Stock local mode mounts the inputs themselves, and some cases write into them.
    mnist = shutil.copytree(MNIST_DIR, folder / "mnist")
    job = {
        "inputs": {name: folder / path for name, path in rules.get("inputs", {}).items()}
        or {"training": mnist / "data"},
        "hosts": rules.get("hosts", 1),
        "hyperparameters": rules.get("hyperparameters", {}),
    }
    only_wraps_train = any('exec "$@"' in text for text in case.files.values())
    has_own_program = "ENTRYPOINT" in case.dockerfile and not only_wraps_train
    has_own_program |= "SAGEMAKER_PROGRAM" in case.dockerfile
    has_own_program |= '"algorithm"' in case.policy or "/usr/local/bin/train" in case.files
    if "script" in rules:
        job["script"] = folder / rules["script"]
    elif not has_own_program and (mode := mnist_mode(case)):
        job |= {"script": MNIST_DIR / mode.script, "hosts": mode.hosts}
        job["hyperparameters"] = mode.distribution.mnist_hyperparameters if mode.distribution else {}
        job["inputs"] = {"training": mnist / ("data" if mode.hosts == 1 else "data-distributed")}
    elif case.base in ("python", "toolkit", "mpi") and not has_own_program:
        job["script"] = folder / "saves_a_file.py"
        job["script"].write_text(SAVES_A_FILE)
    return job


def stock_objection(stock, case, built):
    """Return why the usual test fails, or None if it passes."""
    output = built.folder / "output"
    output.mkdir()
    result = stock.fit(built.image, output, **job_for(case, built.folder))
    if not result.succeeded:
        return f"fit raised {result.error.partition(':')[0]}"
    with tarfile.open(output / "model.tar.gz") as archive:
        missing = sorted(set(case.model) - set(archive.getnames()))
    return f"no {', '.join(missing)}" if missing else None


def run_stock(cases, builder):
    """Return the names of the cases whose test fails."""
    idle = queue.Queue()

    def fails(case):
        stock = idle.get()
        try:
            objection = stock_objection(stock, case, images.enter_context(builder.built(case)))
        finally:
            idle.put(stock)
        print(f"  stock  {case.name:<32} {objection or 'passes'}", flush=True)
        return objection is not None

    # Stock local mode keeps its containers to the end, so the images have to outlive it.
    with ExitStack() as images, ExitStack() as cleanup:
        for _ in range(STOCK_AT_ONCE):
            idle.put(cleanup.enter_context(StockLocalMode()))
        pool = cleanup.enter_context(ThreadPoolExecutor(STOCK_AT_ONCE))
        return {case.name for case, failed in zip(cases, pool.map(fails, cases), strict=True) if failed}


def run_gate(cases, builder):
    """Return the broken cases that were caught, and the cases that raised a false alarm."""

    def show(score):
        print(f"  gate   {score.case.name:<32} {score.mark}", flush=True)

    scores = run_cases(cases, builder, workers=min(usable_cores(), 4), on_score=show)
    if unjudged := [f"{s.case.name}: {s.detail}" for s in scores if s.mark == "could not run"]:
        raise SystemExit("\n".join(unjudged))
    return {s.case.name for s in scores if s.mark == ("false alarm" if s.case.is_sound else "caught")}


def summary(who, cases, flagged, seconds):
    def share(group):
        return f"{sum(case.name in flagged for case in group)} of {len(group)}"

    broken = [case for case in cases if not case.is_sound]
    blocking = [case for case in broken if case.outcome != "warned"]
    return (
        f"{who}: caught {share(broken)} broken images ({share(blocking)} that must not ship); "
        f"false alarms on {share([case for case in cases if case.is_sound])} sound ones; {seconds:.0f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("cases", nargs="*", help="as for `traingate selftest`")
    parser.add_argument(
        "--stock-only", action="store_true", help="`traingate selftest` gives the gate's counts"
    )
    arguments = parser.parse_args()
    builder = Builder(
        debian=os.environ.get("TRAINGATE_TEST_BASE"), tensorflow=os.environ.get("TRAINGATE_TEST_CPU_IMAGE")
    )
    cases = [case for case in select(load_cases(), arguments.cases) if not builder.lacks_hardware(case)]
    builder.prepare(cases)
    rivals = {} if arguments.stock_only else {"traingate check": run_gate}
    lines = []
    for who, run in {**rivals, "stock local mode with a file-name assertion": run_stock}.items():
        started = time.perf_counter()
        lines.append(summary(who, cases, run(cases, builder), time.perf_counter() - started))
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
