"""Batch transform beside stock local mode, and its growth in time and memory. Name parts to run only those."""

import contextlib
import filecmp
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import median_seconds, report
from serving import echo_image, peers_network, shut_out_aws, stock_sessions
from stock import ROLE

from traingate.jobs import model_request, start_transform_job

sys.path.append(str(Path(__file__).parents[1] / "test"))
from support.transforms import transform_request

CSV = {"ContentType": "text/csv", "Accept": "text/csv", "SplitType": "Line"}
MEASURE = """
import json, re, sys, time
from traingate.jobs import start_transform_job
started = time.perf_counter()
result = start_transform_job(*json.loads(sys.argv[1])).wait()
assert result.succeeded, result.explain()
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.perf_counter() - started, int(peak) / 1000)
"""


def lines(folder: Path, megabytes: int, row_bytes: int = 50) -> Path:
    path = folder / f"{megabytes}-{row_bytes}.csv"
    if not path.exists():
        columns = b",0.2500000" * (row_bytes // 10 - 1)
        megabyte = b"".join(b"%09d%s\n" % (number, columns) for number in range(10**6 // row_bytes))
        with path.open("wb") as file:
            file.writelines([megabyte] * megabytes)
    return path


@contextlib.contextmanager
def stock_transformer(image: str, folder: Path):
    """Yield a function that runs one stock transform, on a port of 127.0.0.1 and with nothing left after."""
    from sagemaker.model import Model

    def transform(data: Path) -> None:
        model = Model(image, f"file://{workspace.folder('model')}", ROLE, sagemaker_session=session)
        transformer = model.transformer(1, "local", output_path=f"file://{folder}", accept="text/csv")
        with contextlib.redirect_stdout(io.StringIO()):
            transformer.transform(f"file://{data}", content_type="text/csv", split_type="Line", wait=False)

    with peers_network() as workspace:
        session = stock_sessions(workspace)()
        folder.mkdir()
        yield transform


def stock(image: str, folder: Path) -> None:
    # Stock local mode copies the whole batch for each line, so rows of 50 bytes would take it many minutes.
    data = lines(folder, 100, row_bytes=2000)

    def ours() -> None:
        result = start_transform_job(
            transform_request(data, folder / "ours", **CSV), model_request(image)
        ).wait()
        assert result.succeeded, result.explain()

    with stock_transformer(image, folder / "stock") as transform:
        rivals = {"stock, 100 MB": lambda: transform(data), "traingate, 100 MB": ours}
        theirs, our_seconds = median_seconds(rivals).values()
    for result in (next(folder.glob("stock/**/*.out")), folder / f"ours/{data.name}.out"):
        assert filecmp.cmp(data, result, shallow=False), f"{result} is not what the server answered"
    report("100 MB of 2 kB lines, times faster than stock", theirs / our_seconds, at_least=1)


def measured(what: str, image: str, data: Path, **fields) -> tuple[float, float]:
    """Run the job in a process of its own, to tell its peak memory."""
    job = [transform_request(data, data.parent / "ours", **CSV, **fields), model_request(image)]
    seconds, megabytes = map(
        float, subprocess.check_output([sys.executable, "-c", MEASURE, json.dumps(job)]).split()
    )
    (data.parent / f"ours/{data.name}.out").unlink()
    print(f"  {what}: {seconds:.2f} s, {megabytes:.0f} MB", flush=True)
    return seconds, megabytes


def scaling(image: str, folder: Path) -> None:
    (small, _), (half, _), (large, memory) = (
        measured(f"{size} MB", image, lines(folder, size)) for size in (100, 500, 1000)
    )
    report("1 GB / 100 MB (10 is linear)", large / small, at_most=10)
    report("1 GB / 500 MB (2 is linear)", large / half)
    report("1 GB, peak MB", memory, at_most=200)
    _, memory = measured("1000 MB in requests of 100 MB", image, lines(folder, 1000), MaxPayloadInMB=100)
    report("1 GB in the largest requests, peak MB", memory, at_most=200)


def join(image: str, folder: Path) -> None:
    filters = {"InputFilter": "$[1:]", "JoinSource": "Input", "OutputFilter": "$[0,-1]"}
    seconds, _ = measured(
        "100 MB, filtered and joined", image, lines(folder, 100), AssembleWith="Line", DataProcessing=filters
    )
    report("thousands of joined rows a second", 2000 / seconds)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        built = echo_image(Path(scratch))
        shut_out_aws()
        for part in (stock, scaling, join):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part(built, Path(scratch))
