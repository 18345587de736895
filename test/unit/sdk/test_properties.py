import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from traingate.errors import UsageError
from traingate.sdk.properties import look_up

METRICS = {
    "List": [{"MetricName": "val.acc", "Value": 0.9}, {"MetricName": "loss", "Value": 0}],
    "text": "abc",
}


@pytest.mark.parametrize(
    ("path", "value"),
    [("List['val.acc'].Value", 0.9), ('List["loss"].Value', 0), ("$.List[1].MetricName", "loss")],
)
def test_an_entry_is_found_by_name_or_number(path, value):
    assert look_up(METRICS, path, "It") == value


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("List['acc'].Value", "It has no List['acc'].\nThere it has val.acc, loss."),
        ("List[2]", "It has no List[2]."),
        ("text[0]", "It has no text[0]."),
        ("List[", "is no path"),
    ],
)
def test_what_is_missing_is_named(path, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        look_up(METRICS, path, "It")


@given(st.lists(st.integers(0, 3) | st.text("ab.[] é:/", max_size=5), min_size=1, max_size=5))
def test_a_path_leads_to_what_was_put_there(keys):
    document = "found"
    for key in reversed(keys):
        document = [*[None] * key, document] if isinstance(key, int) else {key: document}
    assert look_up(document, "".join(f"[{key!r}]" for key in keys), "It") == "found"
