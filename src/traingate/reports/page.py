"""One HTML page that needs no network and no script."""

from itertools import groupby
from pathlib import Path

import jinja2
from markupsafe import Markup

from traingate.reports import causes, charts, wording
from traingate.text import human_size, printable
from traingate.verdict.records import CheckResult, Verdict

_TEMPLATES = Path(__file__).with_name("templates")


def render_page(verdict: Verdict) -> str:
    findings, stopped = causes.told(verdict), wording.stopped_by_findings(verdict)
    folded = [check for check in verdict.checks if wording.status(check) == "skipped" or check in stopped]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(duration=wording.duration, size=human_size, status=wording.status)
    return environment.get_template("page.html.j2").render(
        verdict=verdict,
        wording=wording,
        style=Markup((_TEMPLATES / "page.css").read_text(encoding="utf-8")),
        findings=findings,
        cause=causes.cause(verdict),
        ways_in=causes.ways_in(verdict),
        made=[check for check in verdict.checks if check not in folded],
        folds={
            "Not run because of a finding": stopped,
            "Do not apply, or were left out": [check for check in folded if check not in stopped],
        },
        by_group=_by_group,
        anchors={
            check.id: f"finding-{number}"
            for number, each in enumerate(findings, 1)
            for check in (each.check, *each.alike)
        },
        charts=charts.metric_charts(verdict),
        width=charts.WIDTH,
        height=charts.HEIGHT,
        timeline=charts.timeline(verdict),
    )


def _by_group(checks: list[CheckResult]) -> list[list[CheckResult]]:
    return [list(group) for _, group in groupby(checks, lambda check: check.group)]


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value
