"""Batches keep every byte and record, fill the limit and never pass it."""

import io
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.transforms import MAGIC, record_io, tf_record
from traingate.jobs.transform.batch import BLOCK_BYTES, ObjectError, blocks_of
from traingate.jobs.transform.splitting import Splitter

BUFFERS = st.integers(1, 70)
PAYLOADS = st.lists(st.lists(st.binary(max_size=9) | st.just(MAGIC), max_size=3).map(b"".join), max_size=12)
LINES = st.lists(st.binary(max_size=12).map(lambda line: line.replace(b"\n", b"\r") + b"\n"), max_size=20)


FRAMINGS = {"RecordIO": record_io, "TFRecord": tf_record}


@pytest.fixture(scope="module")
def split(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("scratch")

    def split(data, split_type, *, single=False, limit=0, buffer=BLOCK_BYTES):
        found, stream = [], io.BufferedReader(io.BytesIO(data), buffer)
        for batch in Splitter(split_type, single, limit).batches(stream, scratch):
            with batch.content:
                found.append((batch.first, batch.records, b"".join(blocks_of(batch.content))))
        return found

    return split


def packed(records, limit):
    """The plain way to put as many records as fit into each batch."""
    batches = []
    for number, record in enumerate(records, start=1):
        if batches and (not limit or len(batches[-1][2]) + len(record) <= limit):
            first, count, content = batches.pop()
            batches.append((first, count + 1, content + record))
        else:
            batches.append((number, 1, record))
    return batches


def one_each(records):
    return [(number, 1, record) for number, record in enumerate(records, start=1)]


@given(LINES, st.sampled_from([b"", b"no newline"]), st.just(0) | st.integers(13, 60), BUFFERS)
def test_lines_are_packed_as_full_as_the_limit_allows(split, lines, rest, limit, buffer):
    records = [*lines, rest] if rest else lines
    assert split(b"".join(records), "Line", limit=limit, buffer=buffer) == packed(records, limit)
    assert split(b"".join(records), "Line", single=True, limit=limit, buffer=buffer) == one_each(records)


@pytest.mark.parametrize("split_type", FRAMINGS)
@given(payloads=PAYLOADS, limit=st.just(0) | st.integers(64, 200), buffer=BUFFERS)
def test_binary_records_keep_their_framing_only_in_company(split, split_type, payloads, limit, buffer):
    records = [FRAMINGS[split_type](payload) for payload in payloads]
    data = b"".join(records)
    assert split(data, split_type, limit=limit, buffer=buffer) == packed(records, limit)
    assert split(data, split_type, single=True, limit=limit, buffer=buffer) == one_each(payloads)


@pytest.mark.parametrize("split_type", FRAMINGS)
@given(payload=PAYLOADS.map(b"".join), data=st.data())
def test_a_file_that_ends_inside_a_record_is_refused(split, split_type, payload, data):
    record = FRAMINGS[split_type](payload)
    cut = data.draw(st.integers(1, len(record) - 1))
    with pytest.raises(ObjectError, match="Record 2 is cut short"):
        split(record + record[:cut], split_type)


def test_a_record_that_tensorflow_wrote_is_read(split):
    written = bytes.fromhex("0500000000000000eab2043e68656c6c6fbb1f1c19000000000000000029039807d8ea82a2")
    assert split(written, "TFRecord", single=True) == one_each([b"hello", b""])


@pytest.mark.parametrize(
    ("split_type", "data", "complaint"),
    [
        ("RecordIO", b"1,2,3\n4,5,6\n", "Record 1 does not begin with RecordIO's magic number"),
        ("RecordIO", MAGIC + struct.pack("<I", 3 << 29), "Record 1 has its RecordIO parts out of order"),
        ("TFRecord", b"1,2,3\n4,5,6\n7,8,9\n", "Record 1 does not begin with a TFRecord header"),
        ("TFRecord", tf_record(b"a") + tf_record(b"xyz").replace(b"xyz", b"xyZ"), "Record 2 does not match"),
    ],
)
def test_bad_framing_is_named(split, split_type, data, complaint):
    with pytest.raises(ObjectError, match=complaint):
        split(data, split_type)


@pytest.mark.parametrize("single", [False, True])
def test_a_record_may_fill_the_limit_but_not_pass_it(split, single):
    assert split(b"a\n1234\nb", "Line", single=single, limit=5) == one_each([b"a\n", b"1234\n", b"b"])
    with pytest.raises(ObjectError, match="Line 2 is over MaxPayloadInMB"):
        split(b"a\n12345\nb", "Line", single=single, limit=5)


@pytest.mark.parametrize("single", [False, True])
def test_an_unsplit_object_is_one_request_whatever_the_strategy(split, single):
    assert split(b"a\nb\n", "None", single=single, limit=4) == [(1, 1, b"a\nb\n")]
    with pytest.raises(ObjectError, match=r"The object is over MaxPayloadInMB .* or set a SplitType"):
        split(b"a\nb\nc", "None", single=single, limit=4)


def test_framing_counts_towards_the_limit_only_where_it_is_sent(split):
    assert split(tf_record(b"12345"), "TFRecord", single=True, limit=5) == one_each([b"12345"])
    with pytest.raises(ObjectError, match="Record 1 is over"):
        split(tf_record(b"12345"), "TFRecord", limit=5)


@pytest.mark.parametrize("split_type", ["Line", *FRAMINGS])
def test_records_longer_than_a_block_stay_whole(split, split_type):
    frame = FRAMINGS.get(split_type, lambda payload: payload + b"\n")
    records = [frame(letter * (2 * BLOCK_BYTES + 1)) for letter in (b"a", b"b", b"c")]
    assert split(b"".join(records), split_type, limit=5 * BLOCK_BYTES) == packed(records, 5 * BLOCK_BYTES)


@pytest.mark.parametrize("single", [False, True])
def test_an_endless_line_is_refused_at_the_limit(tmp_path, single):
    with open("/dev/zero", "rb") as endless, pytest.raises(ObjectError, match="Line 1 is over"):
        next(Splitter("Line", single, 2**20).batches(endless, tmp_path))
