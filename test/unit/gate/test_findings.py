"""Findings, the waivers that name them, and what a run has proven."""

from dataclasses import replace
from datetime import date

import pytest

from traingate.checks.core.outcomes import MAX_FINDINGS, Failed, finding, raise_findings
from traingate.policy.rules import ImageRules, Policy, Thresholds, Waiver
from traingate.verdict.judge import Judge
from traingate.verdict.proof import steps_to_proof
from traingate.verdict.records import CheckResult

TODAY = date(2030, 6, 15)
HARMLESS = finding("key:/srv/test[1].pem", "A test key.", harm=True)
AWS = finding("aws:/root/.aws/credentials", "AWS keys.", "Revoke them.", harm=True)
DOUBTFUL = finding("key:/etc/ssh/host", "A host key.", harm=False)


def waiver(key, expires=TODAY):
    return Waiver(check="image.credentials", finding=key, reason="known", owner="platform", expires=expires)


def judged(findings, *waivers, outcome="failed", **rules):
    found = CheckResult(id="image.credentials", outcome=outcome, findings=tuple(findings), required=True)
    return Judge(Policy(waivers=waivers, **rules), TODAY).judge(found)


@pytest.mark.parametrize(
    ("findings", "key", "outcome", "problem"),
    [
        ([HARMLESS], HARMLESS.key, "waived", ""),
        ([HARMLESS, AWS], HARMLESS.key, "failed", "AWS keys."),
        ([HARMLESS, DOUBTFUL], HARMLESS.key, "warned", "A host key."),
        ([HARMLESS, DOUBTFUL], "key:*", "waived", ""),
        ([HARMLESS, AWS], "key:*", "failed", "AWS keys."),
        ([HARMLESS], "key:", "failed", "A test key."),
        ([HARMLESS, AWS], None, "waived", ""),
    ],
)
def test_a_waiver_covers_the_findings_that_it_names_and_no_other(findings, key, outcome, problem):
    result = judged(findings, waiver(key))
    assert (result.outcome, result.problem) == (outcome, problem)
    assert len(result.findings) == len(findings)


@pytest.mark.parametrize("outcome", ["error", "skipped"])
def test_a_waiver_of_findings_does_not_excuse_a_check_that_gave_no_answer(outcome):
    assert judged([], waiver("*"), outcome=outcome).leaves_undecided


def test_an_expired_waiver_of_a_finding_is_named():
    result = judged([AWS], waiver(AWS.key, date(2030, 6, 14)))
    assert (result.outcome, result.remedy) == (
        "failed",
        "Revoke them. The waiver of platform expired on 2030-06-14.",
    )


def test_a_severity_weighs_each_finding():
    result = judged([AWS, DOUBTFUL], waiver(AWS.key), severity={"image.credentials": "error"})
    assert (result.outcome, result.problem) == ("failed", "A host key.")


def test_a_check_with_one_thing_to_find_has_its_id_as_the_key():
    (found,) = judged([], outcome="warned").findings
    assert (found.key, found.severity) == ("image.credentials", "warning")


def test_findings_past_the_limit_still_count():
    with pytest.raises(Failed) as raised:
        raise_findings(
            finding(f"file:{number}", str(number), harm=True) for number in range(MAX_FINDINGS + 5)
        )
    assert judged(raised.value.findings, waiver("file:*")).problem == "5 more findings are not listed."


@pytest.mark.parametrize(
    ("rules", "undecided"),
    [
        ({}, False),
        ({"required": ("model.loads",)}, True),
        ({"required": ("model",)}, True),
        ({"severity": {"model.loads": "error"}}, True),
        ({"severity": {"model.loads": "warning"}}, False),
    ],
)
def test_could_not_check_never_meets_a_demand(rules, undecided):
    found = CheckResult(id="model.loads", outcome="skipped", could_not_check=True)
    result = Judge(Policy(**rules), TODAY).judge(found)
    assert (result.outcome, result.leaves_undecided) == ("skipped", undecided)


def test_what_a_policy_lowers():
    policy = Policy(
        severity={"model": "off", "model.loads": "error", "image.size": "warning"},
        thresholds=Thresholds(
            mnist_accuracy=0.5, baseline_size_ratio=1.1, baseline_time_ratio=3, probe_seconds=999
        ),
        image=ImageRules(gpu=False),
    )
    assert policy.lowered(["model.present", "model.loads", "image.size", "image.user"]) == {
        "model.present": "off",
        "image.size": "warning",
        "thresholds.mnist_accuracy": "0.5",
        "thresholds.baseline_time_ratio": "3",
        "image.gpu": "false",
    }
    assert Policy().lowered(["model.present"]) == {}


GROUNDS = (
    *("image.starts", "training.job", "training.data", "training.thresholds", "contract.exit-status"),
    *("model.present", "model.weights", "model.inspect", "model.loads", "training.clashes"),
    *("serve.starts", "serve.answers", "serve.uses-model"),
)


def steps(refused=False, left_out=(), serving="skipped", **changes):
    found = {name: CheckResult(id=name, outcome="passed", problem="Why.") for name in GROUNDS}
    for name in found:
        usual = serving if name.startswith("serve.") else changes.get(name.partition(".")[2], "passed")
        found[name] = replace(found[name], outcome=changes.get(name, usual))
    return steps_to_proof(found, left_out=left_out, refused_to_start=refused)


@pytest.mark.parametrize(
    ("changes", "proven"),
    [
        ({}, "starts trains loads"),
        ({"exit-status": "warned", "inspect": "warned", "thresholds": "skipped"}, "starts trains loads"),
        ({"loads": "warned"}, "starts trains"),
        ({"loads": "skipped"}, "starts trains"),
        ({"data": "warned"}, "starts loads"),
        ({"data": "skipped"}, "starts loads"),
        ({"weights": "warned"}, "starts loads"),
        ({"inspect": "failed"}, "starts loads"),
        ({"clashes": "failed"}, "starts loads"),
        ({"clashes": "warned"}, "starts trains loads"),
        ({"thresholds": "error"}, "starts loads"),
        ({"exit-status": "failed"}, "starts loads"),
        ({"thresholds": "skipped", "left_out": ["training.thresholds"]}, "starts loads"),
        ({"serving": "passed"}, "starts trains loads serves"),
        ({"serving": "passed", "serve.answers": "skipped"}, "starts trains loads"),
        ({"serving": "passed", "serve.uses-model": "warned"}, "starts trains loads"),
        ({"serving": "passed", "present": "failed"}, "starts"),
        ({"job": "failed"}, "starts"),
        ({"job": "failed", "refused": True}, ""),
        ({"starts": "failed", "job": "skipped"}, ""),
    ],
)
def test_a_claim_is_proven_only_by_checks_that_passed(changes, proven):
    assert [claim for claim, step in steps(**changes).items() if not step] == proven.split()


def test_the_step_names_the_root_cause():
    found = steps(job="failed", data="skipped", present="skipped", loads="skipped")
    assert found["trains"] == found["loads"] == "Mend what training.job reports."
    assert steps(weights="skipped")["trains"] == "Run model.weights. Why."
    assert steps(data="warned", weights="failed")["trains"] == "Mend what model.weights reports."
