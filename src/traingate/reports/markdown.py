"""A summary for a pull request or a GitHub Actions step."""

import re

from traingate.reports import causes, wording
from traingate.text import printable, shortened
from traingate.verdict.records import Verdict

MAX_FINDINGS = 30
MAX_ROWS = 200
# Whatever could start markup, a list, a link, a mention or an emoji.
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#!@]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=\d)[.)](?= )")
_MARKS = {"approved": "✅", "rejected": "❌", "undecided": "❓"}


def render_markdown(verdict: Verdict) -> str:
    findings = causes.told(verdict)
    blocks = [
        f"## {_MARKS[verdict.decision]} {wording.headline(verdict)}: {_code(verdict.image.reference)}",
        f"{_text(wording.reason(verdict))} {wording.tally(verdict)}.",
        "\n".join(
            f"- ⬜ **{claim}** is not proven. {_prose(step)}" if step else f"- ✅ **{claim}** is proven."
            for claim, step in wording.proof(verdict)
        ),
        _text(wording.image_facts(verdict.image)),
        " ".join(f"{label}: {_text(value)}." for label, value in wording.conditions(verdict).items()),
        *(
            f"> {_text(notice)}"
            for notice in [*wording.not_checked(verdict), *wording.notices(verdict)][:MAX_FINDINGS]
        ),
        *(block for each in findings[:MAX_FINDINGS] for block in _finding(verdict, each)),
        *(f"**{label}:** {_code(command)}" for label, command in causes.ways_in(verdict).items()),
    ]
    if len(findings) > MAX_FINDINGS:
        blocks.append(f"{len(findings) - MAX_FINDINGS} more findings are in report.html.")
    if verdict.baseline and verdict.comparisons:
        rows = [
            (
                _text(row.what),
                _text(row.baseline),
                _text(row.candidate) + " (major change)" * row.major_change + " ⚠️" * row.worse,
            )
            for row in verdict.comparisons
        ]
        blocks.append(f"### Against {_code(verdict.baseline.reference)}")
        blocks.append(_table(("", "Baseline", "This image"), rows))
    rows = [(_text(c.id), wording.status(c), _text(c.note or c.problem, 200)) for c in verdict.checks]
    blocks += [
        "<details><summary>All checks</summary>",
        _table(("Check", "Outcome", "Note"), rows),
        "</details>",
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _finding(verdict: Verdict, told: causes.Told) -> list[str]:
    check = told.check
    logs = wording.logs_of(verdict, check)
    return [
        f"### {_code(check.id)}: {wording.status(check)}",
        _fenced(shortened(check.problem, 3000)),
        f"**In all:** {_text(check.note)}" if check.note else "",
        f"**Keys:** {', '.join(map(_code, keys))}" if (keys := wording.finding_keys(check)) else "",
        f"**Remedy:** {_prose(check.remedy)}" if check.remedy else "",
        _text(wording.waiver_terms(check.waiver)) if check.waiver else "",
        f"**Reproduce:** {_code(check.reproduce)}" if check.reproduce else "",
        *(f"**{label}:** {_text(names)}" for label, names in told.others().items()),
        *(
            ["<details><summary>Log</summary>", _fenced(wording.last_lines(logs, 30)), "</details>"]
            if logs
            else []
        ),
    ]


def _table(header: tuple[str, str, str], rows: list[tuple[str, str, str]]) -> str:
    if len(rows) > MAX_ROWS:
        rows = [*rows[:MAX_ROWS], (f"{len(rows) - MAX_ROWS} more are in report.html", "", "")]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ("---", "---", "---"), *rows])


def _one_line(text: str, limit: int) -> str:
    return shortened(" ".join(printable(text).split()), limit)


def _text(text: str, limit: int = 1000) -> str:
    return _escaped(_one_line(text, limit))


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)


def _prose(text: str) -> str:
    parts = wording.prose_and_code(_one_line(text, 1000))
    return "".join(_code(part) if is_code else _escaped(part) for part, is_code in parts)


def _fence_for(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    line = _one_line(text, 1000)
    fence = _fence_for(line, 1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def _fenced(text: str) -> str:
    fence = _fence_for(text, 3)
    return f"{fence}text\n{printable(text)}\n{fence}"
