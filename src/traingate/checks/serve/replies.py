"""Judge what a server made of the policy's request."""

import codecs
import re

from traingate.causes.diagnosis import LIKELY_CAUSE
from traingate.checks.core.outcomes import finding
from traingate.checks.core.subject import Subject
from traingate.checks.serve.doubts import doubt_about_answer
from traingate.checks.serve.setting import sample_request
from traingate.checks.serve.trial import Trial
from traingate.text import gist
from traingate.verdict.records import Finding


def answer_of(trial: Trial) -> str:
    return trial.reply.body.decode(errors="replace") if trial.reply else ""


def fault_of_reply(subject: Subject, trial: Trial) -> Finding | None:
    reply, text, expect = trial.reply, answer_of(trial), subject.policy.serve.expect
    if reply is None:
        return _explained(subject, trial, "no-answer", f"The request got no answer: {trial.silence}")
    if reply.status >= 400:
        problem = f"The request was answered with status {reply.status}: {gist(text) or 'no text'}"
        return _explained(subject, trial, "status", problem)
    if expect and not re.search(expect, text):
        shown = f"The answer, {gist(text)!r}," if text.strip() else "The answer is empty, and"
        remedy = "Mend the model or the server, or correct serve.expect."
        return finding("expect", f"{shown} does not match serve.expect: {expect}", remedy, harm=True)
    if not expect and not text.strip() and reply.status < 300:
        remedy = "Return the prediction in the body of the response."
        return finding("empty", f"The answer has status {reply.status}, and is empty.", remedy, harm=True)
    if reply.status != 200:
        problem = f"The answer has status {reply.status}, and AWS documents only 200 as a success."
        return finding("not-200", problem, "Answer POST /invocations itself, with 200.", harm=False)
    if not expect and (doubt := doubt_about_answer(text)):
        problem = f"The answer has status 200, but {doubt}: {gist(text)}"
        remedy = "Mend the server. If that is the right answer, say so with serve.expect."
        return finding("doubtful", problem, remedy, harm=False)
    if trial.doubt:
        remedy = "Have the server fail when it cannot load the model or predict, and not fall back to something else."
        return finding("log", f"The answer has status 200, but {trial.doubt}", remedy, harm=False)
    return None


def _explained(subject: Subject, trial: Trial, key: str, problem: str) -> Finding:
    if trial.diagnosis:
        return finding(
            key, f"{problem}\n{LIKELY_CAUSE}{trial.diagnosis.problem}", trial.diagnosis.remedy, harm=True
        )
    rules, body = subject.policy.serve, sample_request(subject) or b""
    hints = {
        f"{rules.request} starts with a byte order mark, which is sent too.": body.startswith(
            (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        ),
        f"{rules.request} has Windows line ends, which are sent too.": b"\r\n" in body and b"\0" not in body,
        "It was sent with no Content-Type, as the policy has no serve.content_type.": not rules.content_type,
    }
    return finding(key, "\n".join([problem, *(hint for hint in hints if hints[hint])]), harm=True)
