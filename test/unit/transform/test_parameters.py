"""The request outranks /execution-parameters, which outranks the defaults."""

import json

import pytest

from traingate.jobs.transform.parameters import Parameters, batch_variables, settle

DEFAULTS = Parameters(concurrency=1, single_record=False, payload_mb=6)
OFFER = {"MaxConcurrentTransforms": 8, "BatchStrategy": "SINGLE_RECORD", "MaxPayloadInMB": 20}


def settled(request, answer):
    warnings = []
    body = json.dumps(answer).encode() if isinstance(answer, dict) else answer
    return settle(request, body, warnings.append), warnings


@pytest.mark.parametrize(
    ("asked", "answer", "expected"),
    [
        ({}, None, DEFAULTS),
        ({}, b"\n", DEFAULTS),
        ({}, {"Other": 1}, DEFAULTS),
        ({}, OFFER, Parameters(8, True, 20)),
        ({}, {"BatchStrategy": "SingleRecord"}, Parameters(1, True, 6)),
        ({}, {"BatchStrategy": "MULTI_RECORD", "MaxPayloadInMB": 0}, Parameters(1, False, 0)),
        ({"MaxConcurrentTransforms": 0, "MaxPayloadInMB": 0}, OFFER, Parameters(8, True, 0)),
        ({"MaxConcurrentTransforms": 2, "BatchStrategy": "MultiRecord"}, OFFER, Parameters(2, False, 20)),
    ],
)
def test_precedence(asked, answer, expected):
    assert settled(asked, answer) == (expected, [])


@pytest.mark.parametrize("answer", [b"<html>", b"[]", b"\xff", b"[" * 60_000], ids=range(4))
def test_an_answer_that_is_no_object_is_ignored_with_a_warning(answer):
    parameters, (warning,) = settled({}, answer)
    assert parameters == DEFAULTS
    assert "no JSON object" in warning


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("BatchStrategy", ["SINGLE_RECORD"], Parameters(8, False, 20)),
        ("MaxPayloadInMB", 101, Parameters(8, True, 6)),
        ("MaxPayloadInMB", "20", Parameters(8, True, 6)),
        ("MaxConcurrentTransforms", True, Parameters(1, True, 20)),
        ("MaxConcurrentTransforms", -1, Parameters(1, True, 20)),
    ],
)
def test_one_bad_value_does_not_cost_the_others(name, value, expected):
    parameters, (warning,) = settled({}, OFFER | {name: value})
    assert parameters == expected
    assert f"gave {name} as {json.dumps(value)}" in warning


def test_too_much_at_once_warns():
    assert "is over 100 MB" in settled({"MaxConcurrentTransforms": 17}, None)[1][0]
    assert settled({"MaxConcurrentTransforms": 16}, None)[1] == []
    parameters, (warning,) = settled({}, {"MaxConcurrentTransforms": 10**9})
    assert parameters.concurrency == 100
    assert "100 requests at a time" in warning


def test_only_what_the_request_gave_becomes_a_variable():
    assert batch_variables({"MaxConcurrentTransforms": 0}) == {"SAGEMAKER_BATCH": "true"}
    assert batch_variables(
        {"MaxConcurrentTransforms": 2, "BatchStrategy": "SingleRecord", "MaxPayloadInMB": 0}
    ) == {
        "SAGEMAKER_BATCH": "true",
        "SAGEMAKER_MAX_CONCURRENT_TRANSFORMS": "2",
        "SAGEMAKER_BATCH_STRATEGY": "SINGLE_RECORD",
        "SAGEMAKER_MAX_PAYLOAD_IN_MB": "0",
    }
