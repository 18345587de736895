"""Paths, and the filtering and joining of CSV and JSON."""

import codecs
import csv
import io
import json
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from traingate.jobs.transform.batch import Batch, ObjectError
from traingate.jobs.transform.filtering import MAX_RECORD_BYTES, Filters
from traingate.jobs.transform.jsonpath import JsonPath, PathError

CSV, JSON, LINES = "text/csv", "application/json", "application/jsonlines"
RECORD = {"id": 7, "a": {"b": [0, 1, 2, 3, 4, 5], "c": None}, "rows": [{"x": 1}, {"x": 2}], "odd key": 1}
CELLS = st.text(
    st.characters(codec="utf-8", exclude_characters="\r\n\0\ufeff") | st.sampled_from(',"'), max_size=6
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3),
    max_leaves=6,
)


def process(content_type, data, answer=b"", *, split="Line", first=1, **settings):
    """Return what the model is sent, and what is stored if it gives `answer`."""
    filters = Filters(
        {"TransformInput": {"ContentType": content_type, "SplitType": split}, "DataProcessing": settings}
    )
    batch, sent, stored = Batch(tempfile.gettempdir(), first), io.BytesIO(), io.BytesIO()
    with batch.content:
        batch.add(data)
        batch.records = len(data.splitlines()) if split == "Line" else 1
        if filters.changes_requests:
            filters.filter_request(batch, sent)
        if filters.changes_answers:
            filters.join_and_filter(batch, io.BytesIO(answer), stored)
    return sent.getvalue(), stored.getvalue()


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("$", RECORD),
        ("$.id", 7),
        ("$.a.c", None),
        ("$['odd key']", 1),
        ("$[ 'id' , 'odd key' ]", {"id": 7, "odd key": 1}),
        ("$.a.['c','b']", RECORD["a"]),
        ("$.a.*", [[0, 1, 2, 3, 4, 5], None]),
        ("$.rows[*].x", [1, 2]),
        ("$.a.b[-1]", 5),
        ("$.a.b[4, 0,-2]", [4, 0, 4]),
        ("$.a.b[1:4]", [1, 2, 3, 4]),
        ("$.a.b[:-2]", [0, 1, 2, 3, 4]),
        ("$.a.b[:-1]", [0, 1, 2, 3, 4, 5]),
        ("$.a.b[5:]", [5]),
        ("$.a.b[0,4:]", [0, 4, 5]),
    ],
)
def test_a_path_selects(path, expected):
    assert JsonPath(path).select(RECORD) == expected


@pytest.mark.parametrize(
    "path", ["id", "$..id", "$.", "$[]", "$[1", "$[::2]", "$[?(@.id)]", '$["id"]', "$['a',1]"]
)
def test_what_the_service_lacks_is_no_path(path):
    with pytest.raises(PathError):
        JsonPath(path)


@pytest.mark.parametrize(
    ("path", "complaint"),
    [
        ("$.ID", "no key 'ID'"),
        ("$['id','ID']", "no key 'ID'"),
        ("$.id.x", "no key 'x'"),
        ("$[0]", "no array"),
        ("$.id.*", "no array or object"),
        ("$.a.b[6]", "index 6 is out of range, as the length is 6"),
        ("$.a.b[-7]", "index -7"),
        ("$.a.b[6:]", "index 6"),
        ("$.a.b[0:6]", "index 6"),
    ],
)
def test_a_miss_is_an_error(path, complaint):
    with pytest.raises(PathError, match=complaint):
        JsonPath(path).select(RECORD)


@given(st.text("$.[]*,:-' 01a", max_size=12))
def test_any_text_selects_or_is_refused(text):
    try:
        found = JsonPath(f"${text}").select({"a": [[0, 1], {"a": 2}]})
    except PathError:
        return
    assert isinstance(found, int | list | dict)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue().encode()


def from_csv(data):
    return list(csv.reader(io.StringIO(data.decode(), newline="")))


@given(
    st.lists(st.tuples(st.lists(CELLS, min_size=3, max_size=5), CELLS), min_size=1, max_size=5),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([b"", codecs.BOM_UTF8]),
)
def test_csv_cells_come_back_as_they_were(pairs, quoting, ending, mark):
    data = mark + as_csv([row for row, _ in pairs], quoting=quoting, lineterminator=ending)
    answer = as_csv([[label] for _, label in pairs], lineterminator=ending)
    sent, stored = process(CSV, data, answer, InputFilter="$[1:]", JoinSource="Input", OutputFilter="$[0,-1]")
    assert from_csv(sent) == [row[1:] for row, _ in pairs]
    assert from_csv(stored) == [[row[0], label] for row, label in pairs]


def as_lines(values):
    return b"".join(json.dumps(value).encode() + b"\n" for value in values)


@given(st.lists(st.tuples(VALUES, VALUES, VALUES), min_size=1, max_size=4), st.sampled_from([JSON, LINES]))
def test_json_values_come_back_as_they_were(triples, content_type):
    sent, stored = process(
        content_type,
        as_lines({"id": key, "features": features} for key, features, _ in triples),
        as_lines(label for _, _, label in triples),
        InputFilter="$.features",
        JoinSource="Input",
        OutputFilter="$['id','SageMakerOutput']",
    )
    assert list(map(json.loads, sent.splitlines())) == [features for _, features, _ in triples]
    assert list(map(json.loads, stored.splitlines())) == [
        {"id": key, "SageMakerOutput": label} for key, _, label in triples
    ]


def test_what_is_no_object_is_wrapped_in_a_join():
    _, stored = process(LINES, b'[1]\n{"a":"\\ud800"}', b"2\n3", JoinSource="Input")
    assert stored == b'{"SageMakerInput":[1],"SageMakerOutput":2}\n{"a":"\\ud800","SageMakerOutput":3}\n'


def test_a_json_document_and_its_answer_may_span_lines():
    sent, stored = process(
        JSON, b'{\r\n"a": [1]\r\n}', b"[\n2\n]", split="None", InputFilter="$.a", JoinSource="Input"
    )
    assert (sent, stored) == (b"[1]", b'{"a":[1],"SageMakerOutput":[2]}')


def test_unsplit_json_lines_are_still_joined_line_by_line():
    _, stored = process(LINES, b"{}\n{}\n", b"1\n2\n", split="None", JoinSource="Input")
    assert stored == b'{"SageMakerOutput":1}\n{"SageMakerOutput":2}\n'


def test_without_a_join_the_output_filter_sees_the_answer_alone():
    assert process(CSV, b"1,2\n", b"a,b\nc,d\n", OutputFilter="$[1]")[1] == b"b\nd\n"


@pytest.mark.parametrize(
    ("content_type", "data", "answer", "settings", "complaint"),
    [
        (CSV, b"1\n2\n", b"a\n", {}, "one line of answer for each line of input, and 2 got 1"),
        (CSV, b"1\n", b"a\nb", {}, "and 1 got 2"),
        (CSV, b"1\n", b"", {}, "and 1 got 0"),
        (CSV, b"1\n\r\n", b"a\n", {}, "Line 12 is blank"),
        (CSV, b'1,"two\nlines"\n', b"a\nb\n", {}, "Line 11 cannot be read: .* may not hold a line break"),
        (CSV, b"1\r2\r", b"a\n", {}, "it holds a carriage return"),
        (CSV, b"1,2\n \n", b"", {"InputFilter": "$[1]"}, "fails on line 12: .* It is blank"),
        (CSV, b'"a"b\n', b"a\n", {}, "goes on after its closing quote"),
        (
            CSV,
            b"1;2\n",
            b"a\n",
            {"InputFilter": "$[1:]"},
            r"InputFilter \$\[1:\] fails on line 11: index 1 .* It reads '1;2'",
        ),
        (CSV, b"1,2\n", b"a\n", {"OutputFilter": "$[3]"}, "line 11 with its answer: index 3 is out of range"),
        (CSV, b"1,2\n", b"a\n", {"OutputFilter": "$[2:0]"}, "no column is left"),
        (LINES, b"{}\n{\n", b"1\n2\n", {}, "Line 12 cannot be read: it is not JSON"),
        (LINES, b"{}\n\n", b"1\n2\n", {}, "Line 12 cannot be read: .* It is blank"),
        (LINES, b'"\xe9"\n', b"1\n", {}, "not UTF-8"),
        (LINES, b"{}\n{}\n", b"1\nNaN\n", {}, "Line 2 of the answer cannot be read: JSON has no NaN"),
        (LINES, b"{}\n", b"[" * 100_000, {}, "nested too deeply"),
        (LINES, b"{}\n", b"1" * (MAX_RECORD_BYTES + 1), {}, "over 16 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_joined_is_named(content_type, data, answer, settings, complaint):
    with pytest.raises(ObjectError, match=complaint):
        process(content_type, data, answer, first=11, JoinSource="Input", **settings)
