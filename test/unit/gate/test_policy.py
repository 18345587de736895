import hashlib
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from traingate.errors import UsageError
from traingate.gate.run import load_policy
from traingate.policy.rules import Channel, Policy, Rules
from traingate.policy.shapes import ShapeError, build

WHOLE = """\
format = 1
required = ["baseline", "tests.smoke"]
tests = ["test_mine.py::test_one"]

[job]
script = "train.py"
inputs = { training = "data", validation = { path = "data", mode = "Pipe", sharded = true } }
hyperparameters = { epochs = 2, layers = [64, 10], name = "é" }
hosts = 2
spot = true

[metrics.accuracy]
regex = 'accuracy=(\\S+)'
min = 0

[severity]
"model.servable" = "error"
contract.late-peers = "off"

[[waivers]]
check = "gpu"
reason = '''no GPU
in this project'''
owner = "platform"
expires = 2030-01-31
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    for name in ("train.py", "test_mine.py"):
        (tmp_path / name).touch()
    return tmp_path


def load(project, content, name="traingate.toml"):
    (project / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_policy()


def refusal(project, content, name="traingate.toml"):
    with pytest.raises(UsageError) as raised:
        load(project, content, name)
    return str(raised.value)


def test_reads_every_kind_of_rule(project):
    policy = load(project, WHOLE)
    assert policy.job.inputs["validation"] == Channel(path="data", mode="Pipe", sharded=True)
    assert policy.job.hyperparameters == {"epochs": 2, "layers": [64, 10], "name": "é"}
    assert policy.metrics["accuracy"].min == 0
    assert policy.severity == {"model.servable": "error", "contract.late-peers": "off"}
    assert policy.waivers[0].expires == date(2030, 1, 31)
    assert policy.digest == f"sha256:{hashlib.sha256(WHOLE.encode()).hexdigest()}"


def test_a_byte_order_mark_and_windows_line_ends_change_no_rule(project):
    plain = vars(load(project, WHOLE))
    windows = vars(load(project, b"\xef\xbb\xbf" + WHOLE.replace("\n", "\r\n").encode()))
    assert {**windows, "digest": ""} == {**plain, "digest": ""}


def test_paths_start_from_the_policy_not_from_the_current_folder(project, monkeypatch):
    (project / "traingate.toml").write_text(WHOLE)
    monkeypatch.chdir(project / "data")
    assert load_policy(project / "traingate.toml").locate("train.py") == project / "train.py"


def test_with_no_file_there_is_no_policy(project):
    assert load_policy() == Policy()
    assert load(project, '[project]\ndependencies = ["traingate"]\n', "pyproject.toml") == Policy()


def test_pyproject_can_hold_the_policy(project):
    assert load(project, "[tool.traingate.job]\nhosts = 3\n", "pyproject.toml").job.hosts == 3


def test_a_mistake_in_pyproject_is_named_in_full(project):
    message = refusal(project, "[tool.other]\nhost = 1\n[tool.traingate.job]\nhost = 3\n", "pyproject.toml")
    assert "pyproject.toml, line 4: tool.traingate.job.host is not a known key" in message


WAIVER = '[[waivers]]\ncheck = "gpu"\nreason = "r"\nowner = "o"\nexpires = 2030-01-01\n'


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("# hots\n[job]\nhots = 2\n", "line 3: job.hots is not a known key.\nDid you mean hosts?"),
        ("\n[jobs]\nhosts = 2\n", "line 2: jobs is not a known key.\nDid you mean job?"),
        (
            '[job]\nrequired = ["gpu"]\n',
            "line 2: job.required is not a known key.\nIt belongs above the first [table]",
        ),
        ('required = [\n"gpu",\n"gpu.trainig",\n]\n', "line 3: required[2] names 'gpu.trainig'"),
        ('required = ["sigterm"]', "Did you mean contract.sigterm?"),
        ('required = "gpu"', "required must be a list"),
        ('required = ["tests.mine"]', "The policy lists no `tests`"),
        ('[severity]\n\nmodel.servabel = "off"', 'line 3: severity."model.servabel" names'),
        ('[severity]\n"image.size" = "warn"', "Did you mean warning?"),
        ('[severity]\n"training.job" = "warning"', "would lower training.job"),
        ('[severity]\ngpu = "off"', "would lower gpu.training"),
        ('[severity]\nimage = "warning"', "would lower image.starts"),
        (
            'required = ["model.loads"]\n[severity]\n"model.loads" = "off"',
            "turns off what `required` asks for",
        ),
        (WAIVER + WAIVER.replace('owner = "o"\n', ""), "line 6: waivers[2].owner is missing"),
        (WAIVER.replace('reason = "r"', 'reason = " "'), "line 3: waivers[1].reason is empty"),
        (WAIVER.replace("expires = 2030-01-01\n", ""), "waivers[1].expires is missing"),
        (WAIVER.replace("2030-01-01", '"01/02/2030"'), "must be a date such as 2030-01-31"),
        (WAIVER.replace('"gpu"', '"*"'), "no check or group"),
        (WAIVER + 'finding = ""', "line 6: waivers[1].finding is empty"),
        ("model.load = []", "model.load is empty"),
        ('[serve]\n\ncontent-type = "a/b"', "line 3: serve.content-type is not a known key"),
        ('serve.request = "gone.csv"', "serve.request names 'gone.csv', which does not exist"),
        ('serve.request = "data"', "which is empty or no file"),
        ('serve.request = "train.py"', "which is empty or no file"),
        ('serve.expect = "7"', "Name the file to send in serve.request"),
        ('serve = { request = "traingate.toml", expect = "(" }', "serve.expect is not a regular expression"),
        ('serve = { request = "traingate.toml", expect = "" }', "serve.expect is empty"),
        ('serve = { request = "traingate.toml", accept = "a\\nb: c" }', "cannot be sent as a header"),
        ('serve.image = ""', "serve.image is not the name of an image"),
        ("serve.start_seconds = 0", "must be more than 0"),
        ("serve.start_seconds = 3601", "over the service's limit of 3600"),
        ("serve.environment.WORKERS = 2", "serve.environment.WORKERS must be text in quotes"),
        ('[waivers]\ncheck = "gpu"', "in double brackets"),
        ('job.inputs = "data"', "Give each channel a name"),
        ("job.hosts = true", "job.hosts must be a whole number"),
        ("job.hosts = 0", "job.hosts must be more than 0"),
        ('job.network = "false"', "job.network must be true or false"),
        ("job.inputs.training = 3", "must be text in quotes or a table"),
        ('job.inputs.training = { path = "data", mode = "pipe" }', "Did you mean Pipe?"),
        ('job.inputs.training = "nowhere"', "names 'nowhere', which does not exist"),
        ('job.script = ""', "does not exist"),
        ('job.source_dir = "data"', "needs a script"),
        ('job.resume_pattern = "resumed"', "has no effect"),
        ("job.hyperparameters.day = 2030-01-01", "holds a date"),
        ('[severity]\ncheck = "image.size"', "says [[waivers]]"),
        ("thresholds.mnist_accuracy = 90", "Write 90% as 0.9"),
        ("thresholds.baseline_time_ratio = nan", "must be a number"),
        ("metrics.loss.regex = 'loss=.*'", "captures nothing"),
        ("metrics.loss.regex = 'loss=('", "is not a regular expression"),
        ("metrics.loss = { regex = '(1)', min = 2, max = 1 }", "is above max"),
        ('metrics.loss.regex = "(\\d+)"', "'single'"),
        ("format = 2\nnew_key = 1", "has format 2; this release reads 1.\nUpgrade traingate."),
        ("job.hosts = 1".encode("utf-16"), "is not UTF-8"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("#" * 2**21, "over 1 MiB", id="large"),
    ],
)
def test_a_mistake_gets_its_place_and_a_hint(project, content, expected):
    assert expected in refusal(project, content)


def test_a_policy_that_cannot_be_read_is_never_passed_over(project):
    with pytest.raises(UsageError, match="Cannot read the policy"):
        load_policy(project / "absent.toml")
    (project / "traingate.toml").symlink_to("moved.toml")
    with pytest.raises(UsageError, match="Cannot read the policy"):
        load_policy()


KEYS = st.sampled_from(
    ["job", "inputs", "hosts", "metrics", "regex", "waivers", "expires", "severity", "image", "kind"]
)
SCALARS = st.one_of(
    st.booleans(), st.integers(), st.floats(), st.text(max_size=5), st.dates(), st.datetimes()
)


@given(
    st.recursive(
        SCALARS, lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2)
    )
)
def test_any_document_gives_rules_or_a_placed_error(document):
    try:
        outcome = build(Rules, document)
    except ShapeError as error:
        outcome = error
    assert isinstance(outcome, Rules) or " must be " in str(outcome) or " is " in str(outcome)
