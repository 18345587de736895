"""What a job is given must reach the script as it was sent."""

import io
import json
import zipfile
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from traingate.checks.core.catalogue import check
from traingate.checks.core.outcomes import Failed, finding, raise_findings
from traingate.checks.core.pool import shared
from traingate.checks.core.subject import Subject
from traingate.checks.evidence.declared_options import respelt_hyperparameters
from traingate.checks.evidence.jobs import run_request
from traingate.checks.evidence.kind import require_scripts_run, takes_probes
from traingate.checks.evidence.probe_jobs import probe_request, run_probe_job, seen_by
from traingate.jobs.result import JobResult
from traingate.probes.inside.contract_script import PACKAGE

SENT: dict[str, Any] = {
    "words": "two  words",
    "quotes": """it's "so" \\ there""",
    "shell": "$HOME; *",
    "unicode": "naïve 数字",
    "count": 3,
    "rate": 0.001,
    "off": False,
    "items": ["x", "y"],
}
_MODES = {"file": "File", "fastfile": "FastFile", "pipe": "Pipe"}


def _hyperparameter_job(subject: Subject, encoding: str) -> JobResult:
    require_scripts_run(subject)
    # A tuning job adds this key, and no image may trip over it.
    sent = {**SENT, "_tuning_objective_metric": "loss"}
    name = f"hyperparameters-{encoding}"
    return run_probe_job(subject, name, "hyperparameters", hyperparameters=sent, encoding=encoding)


@shared
def json_job(subject: Subject) -> JobResult:
    return _hyperparameter_job(subject, "json")


@shared
def str_job(subject: Subject) -> JobResult:
    return _hyperparameter_job(subject, "str")


def _is_intact(sent: object, received: object) -> bool:
    """Text must be exact. Anything else may be spelled as Python or as JSON spells it."""
    return received == sent if isinstance(sent, str) else str(received) in (str(sent), json.dumps(sent))


def damaged_values(facts: dict[str, Any]) -> Iterator[str]:
    words = facts["arguments"]
    options = dict(pairwise(words)) | dict(word.partition("=")[::2] for word in words if "=" in word)
    variables = json.loads(facts["SM_HPS"]) if facts["SM_HPS"] else None
    for name, sent in SENT.items():
        if f"--{name}" not in options:
            yield f"--{name} is not among the script's arguments"
        elif not _is_intact(sent, options[f"--{name}"]):
            yield f"--{name} {sent!r} arrives as {options[f'--{name}']!r}"
        elif variables is not None and not _is_intact(sent, variables.get(name)):
            yield f"{name} {sent!r} is {variables.get(name)!r} in SM_HPS"


@check(
    "contract.hyperparameters",
    "hyperparameters reach the script intact, in both encodings",
    remedy="Decode each value as JSON where it is JSON, keep it as it is otherwise, and start the script "
    "with a list of arguments, not through a shell.",
    needs=[json_job, str_job],
)
def test_hyperparameters(subject: Subject) -> str:
    """In script mode, sends a probe job hyperparameters that hold spaces, quotes, `$`, Unicode, numbers, a boolean
    and a list. They go once as JSON, as the SDK's framework estimators send them (key `json`), and once as plain
    strings, as its generic Estimator does (`str`). The check fails if a value is lost or changed in the script's
    arguments or in SM_HPS. It also warns if the policy names a hyperparameter that the job's script spells
    otherwise, with other capitals or with `-` for `_` (`spelling:NAME`)."""
    misspelt = [
        finding(
            f"spelling:{name}",
            f"The job sends --{name}, but its script declares --{option}, and so does not get the value.",
            "Spell it the same way in both. parse_known_args drops an unknown option without a word.",
            harm=False,
        )
        for name, option in respelt_hyperparameters(subject).items()
    ]
    if not takes_probes(subject):
        raise_findings(misspelt)
    faults = {}
    for encoding, job in (("json", json_job), ("str", str_job)):
        try:
            faults[encoding] = "; ".join(damaged_values(seen_by(job(subject), "the job")))
        except Failed as error:
            faults[encoding] = error.problem
    names = {"json": "JSON-encoded values", "str": "plain strings"}
    intact = "".join(
        f"\nWith {names[encoding]}: all arrive intact." for encoding in names if not faults[encoding]
    )
    damaged = [
        finding(encoding, f"With {names[encoding]}: {fault}{intact}", harm=True)
        for encoding, fault in faults.items()
        if fault
    ]
    raise_findings([*damaged, *misspelt])
    return f"{len(SENT)} values in each encoding"


@shared
def channel_job(subject: Subject) -> JobResult:
    require_scripts_run(subject)
    inputs = {name: subject.folder(name) for name in _MODES}
    for name, folder in inputs.items():
        (folder / "part").write_text(f"data of {name}")
    request = probe_request(subject, "channels", inputs=inputs)
    for channel in request["InputDataConfig"]:
        channel["InputMode"] = _MODES.get(channel["ChannelName"], "File")
    return run_request(subject, "channels", request, brief=True)


@check(
    "contract.channels",
    "the script can read a channel in File, FastFile and Pipe mode",
    remedy="Leave /opt/ml/input/data to the script: a FastFile channel is read-only, and a Pipe channel has "
    "no folder and can be read once. SM_CHANNEL_<NAME> must be /opt/ml/input/data/<name>.",
    needs=[channel_job],
)
def test_channels(subject: Subject) -> None:
    """In script mode, runs a probe job that has one channel in each mode, and reads two epochs from the pipe. The
    check fails if the script does not get a channel's data. The key is `File`, `FastFile` or `Pipe`."""
    seen = seen_by(channel_job(subject), "A job with a channel in each mode")
    faults = [
        finding(
            _MODES[name],
            f"The script did not get its data: channel {key} ({_MODES[name]} mode) gave {seen.get(key)!r}.",
            harm=True,
        )
        for key, name in (("file", "file"), ("fastfile", "fastfile"), ("pipe_0", "pipe"), ("pipe_1", "pipe"))
        if seen.get(key) != f"data of {name}"
    ]
    raise_findings(faults)


def _wheel() -> bytes:
    info = f"{PACKAGE}-1.0.dist-info"
    files = {
        f"{PACKAGE}.py": "",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {PACKAGE}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{name},,\n" for name in [*files, f"{info}/RECORD"])
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return buffer.getvalue()


@shared
def requirements_job(subject: Subject) -> JobResult:
    require_scripts_run(subject)
    wheel = f"{PACKAGE}-1.0-py3-none-any.whl"
    files = {wheel: _wheel(), "requirements.txt": f"--no-index\n./{wheel}\n".encode()}
    # With no network, pip would spend 8 seconds on asking for a newer pip.
    environment = {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    return run_probe_job(subject, "requirements", "requirements", files, environment=environment)


@check(
    "contract.requirements",
    "a requirements.txt beside the script is installed",
    remedy="Keep pip in the image, able to install as the image's user, and have the launcher run "
    "`pip install -r requirements.txt` in the script's folder.",
    needs=[requirements_job],
)
def test_requirements(subject: Subject) -> None:
    """In script mode, runs a probe job that comes with a requirements.txt, and fails if the script cannot import the
    package that it names. That package is a wheel that is sent with the script, so no package index is needed."""
    if not seen_by(requirements_job(subject), "A job with a requirements.txt").get("installed"):
        raise Failed("The script could not import the package that its requirements.txt names.")
