"""Log lines, metrics and packing, on generated input."""

import gzip
import io
import re
import tarfile

from hypothesis import given
from hypothesis import strategies as st

from traingate.runner.logs import MAX_METRIC_POINTS, JobLog, LineSplitter, Metrics
from traingate.runner.options import JobOptions
from traingate.runner.packing import merge_folders, write_archive


@given(st.lists(st.lists(st.sampled_from([b"a", b"\r", b"\n", b"\xc3", b"\xa9", b"\xff"])).map(b"".join)))
def test_lines_do_not_depend_on_where_chunks_end(chunks):
    splitter = LineSplitter()
    text = "".join(splitter.feed(chunk) for chunk in chunks) + splitter.feed(b"", last=True)
    expected = re.sub("\r\n?", "\n", b"".join(chunks).decode(errors="replace"))
    assert text == expected + ("\n" if expected and not expected.endswith("\n") else "")


def test_a_log_file_never_has_one_stream_inside_a_line_of_the_other(tmp_path):
    log = JobLog(JobOptions(log_dir=tmp_path))
    log.follow(
        "algo-1", [(b"loss=", None), (None, b"warning\nacc"), (b"1\r\xff\nend", None), (None, b"=0.9")]
    )
    assert (tmp_path / "algo-1.log").read_bytes() == b"warning\nloss=1\r\xff\nend\nacc=0.9"


def test_a_long_history_is_thinned_but_keeps_its_ends():
    metrics = Metrics([{"Name": "n", "Regex": r"n=(\d+)"}])
    metrics.read("algo-1", [f"n={n}" for n in range(10_000)])
    values = [point.value for point in metrics.history["n"]]
    assert len(values) <= MAX_METRIC_POINTS
    assert (values[0], values[-1], values) == (0, 9999, sorted(values))


@given(st.dictionaries(st.text("aé 日\\\n", min_size=1, max_size=70), st.binary(max_size=1200), max_size=5))
def test_packing_round_trips(tmp_path_factory, files):
    folder = tmp_path_factory.mktemp("model")
    for name, content in files.items():
        (folder / name).write_bytes(content)
    packed = io.BytesIO()
    write_archive(merge_folders({"algo-1": folder}), packed, lambda: None)
    with tarfile.open(fileobj=io.BytesIO(gzip.decompress(packed.getvalue()))) as archive:
        assert {member.name: archive.extractfile(member).read() for member in archive} == files


def test_a_large_file_goes_as_it_is_packed_and_its_other_names_keep_their_content(tmp_path):
    folder, content = tmp_path / "model", bytes(range(256)) * 2**16
    folder.mkdir()
    (tmp_path / "outside").write_bytes(content)
    for name in ("first", "second"):
        (folder / name).hardlink_to(tmp_path / "outside")
    (folder / "link").symlink_to(tmp_path / "outside")
    packed = io.BytesIO()

    write_archive(merge_folders({"algo-1": folder}), packed, lambda: None)

    with tarfile.open(fileobj=io.BytesIO(packed.getvalue())) as archive:
        assert [archive.extractfile(name).read() for name in ("first", "second")] == [content] * 2
    assert [path.name for path in folder.iterdir()] == ["link"]
    assert (tmp_path / "outside").read_bytes() == content
