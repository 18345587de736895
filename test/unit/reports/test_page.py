from html.parser import HTMLParser

import pytest

from support.sample_verdicts import at, full_verdict, verdict_of
from traingate.reports import charts
from traingate.reports.page import render_page
from traingate.verdict.records import CheckResult, JobRecord


class Page(HTMLParser):
    def __init__(self, verdict):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(render_page(verdict))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    @property
    def shape(self):
        return [(tag, list(attributes)) for tag, attributes in self.tags]


def test_the_verdict_comes_first_and_the_gravest_finding_next():
    text = Page(full_verdict()).text.rpartition("}")[2]
    landmarks = ["Rejected", "Findings", "last words", "model.loads", "gpu.training", "image.user"]
    landmarks += ["Against the baseline", "Metrics", "Jobs", "All checks"]
    places = [text.index(landmark) for landmark in landmarks]
    assert places == sorted(places)


def test_the_page_needs_nothing_else():
    page = Page(full_verdict())
    ids = {f"#{attributes['id']}" for _, attributes in page.tags if "id" in attributes}
    targets = [
        attributes[name] for _, attributes in page.tags for name in ("href", "src") if name in attributes
    ]
    assert targets
    assert set(targets) <= ids
    assert "url(" not in page.text


@pytest.mark.parametrize(
    "text", ["<script>alert(1)</script>", '"><img src=x onerror=y>', "</pre></title>{{ 7 }}"]
)
def test_text_stays_text(text):
    page = Page(full_verdict(text))
    assert page.shape == Page(full_verdict()).shape
    assert page.text.count(text) == Page(full_verdict("MARK")).text.count("MARK")


def test_control_characters_are_spelt_out():
    page = render_page(full_verdict("a\x1b[2J\u202eb\udc80"))
    assert r"a\x1b[2J\u202eb\udc80" in page
    assert not set(page) & set("\x1b\u202e\udc80")


def test_a_bare_verdict_has_no_empty_sections():
    page = Page(verdict_of(CheckResult(id="image.starts", outcome="passed")))
    assert [attributes["id"] for tag, attributes in page.tags if tag == "section"] == ["checks"]


def test_a_curve_spans_its_chart():
    (chart,) = charts.metric_charts(full_verdict())
    assert chart.curves[0].points == [(0, 0), (200, 75), (400, 150)]
    assert chart.ticks == [(150, "0"), (75, "1"), (0, "2")]


@pytest.mark.parametrize(
    "values", [[0.5], [1.0, 1.0], [1.7e308, -1.7e308], [0.0, 5e-324], [float(n) for n in range(5000)]]
)
def test_any_finite_history_stays_inside_the_chart(values):
    history = tuple((float(second), value) for second, value in enumerate(values))
    job = JobRecord(name="a", status="Completed", started=at(0), ended=at(1), metrics={"loss": history})
    (curve,) = charts.metric_charts(verdict_of(jobs=(job,)))[0].curves
    assert 0 < len(curve.points) <= charts.MAX_POINTS + 1
    assert all(0 <= x <= charts.WIDTH and 0 <= y <= charts.HEIGHT for x, y in curve.points)
    assert curve.last_value == f"{values[-1]:.4g}"


def test_the_timeline_shows_each_attempt_once():
    bars = [
        (bar.label, bar.status, bar.start, bar.width, bar.tone) for bar in charts.timeline(full_verdict())
    ]
    assert bars == [("mnist", "Retried", 1, 2, "lost"), ("mnist", "Failed", 25, 50, "blamed")]


def test_what_was_proven_comes_first_and_what_does_not_apply_is_folded():
    page = render_page(full_verdict())
    assert page.index('class="proof"') < page.index('class="cause"') < page.index('id="findings"')
    shown, folded = page.split('<details class="fold">')
    assert ("tests.mine" in shown, "tests.mine" in folded, "model.weights" in folded) == (False, True, False)
