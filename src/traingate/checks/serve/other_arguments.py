"""Tell a program whose `serve` is broken from one that has none."""

import re

from traingate.checks.core.subject import Subject
from traingate.checks.evidence.artifact import artifact
from traingate.checks.serve.trial import Trial, last_line
from traingate.container_paths import MODEL_FOLDER
from traingate.daemon.containers import Mount, run_once

_NONSENSE = "unheard"
_SERVING = r"(?<![\w/.-])(serv(e|ing)|inference|hosting)(?![\w/-]|\.\w)"
_NOT_OFFERED = r"\b(not\s(yet\s)?(supported|implemented|available)|unsupported|unimplemented)\b"
_REFUSAL = re.compile(
    rf"""{_SERVING}['"`]?(\ (mode|command))?(\ is)?\ {_NOT_OFFERED}
    | ({_NOT_OFFERED}|\b(unknown|unrecogni[sz]ed|invalid|no\ such))(\ (command|arguments?|mode|choice|action))?
      :?\ ['"`]?{_SERVING}
    | \b(does\ not|doesn't|image\ (cannot|can't)|no|not\ for)\ (support\ |do\ )?{_SERVING}(\ here|\.|$)
    | \bonly\ (\w+\ ){{0,2}}['"`]?train(s|ing)?\b | \btrain(s|ing)?[-\ ]only\b
    | ^usage:(?!.*\bserve\b).*\btrain\b
    | :\ serve:\ (command\ )?not\ found$""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_STUB = re.compile(r"in (serve|main|<module>)\n\s+raise NotImplementedError")
_LAST_LINES = 4
_INCIDENTAL = re.compile(rf"serve|train|{_NONSENSE}|\d+")


def says_it_does_not_serve(log: str) -> str:
    """Return the line in which it says so. A traceback's indented lines are its source, not its words."""
    lines = [line[:500] for line in log.strip().splitlines()[-_LAST_LINES:]]
    if _STUB.search("\n".join(lines)):
        return lines[-1]
    return next((line for line in lines if not line.startswith(" ") and _REFUSAL.search(line)), "")


def has_no_use_for_serve(subject: Subject, trial: Trial) -> bool:
    """Whether it goes on to train, or ends in the same words when it is given another argument."""
    if "/opt/ml/input/" in trial.log:
        return True
    image, model = subject.image, subject.folder("serving") / "model"
    artifact(subject).extract(model)
    ending = _INCIDENTAL.sub("", last_line(trial.log))
    for argument in ("train", _NONSENSE) if image.entrypoint else ("train",):
        with subject.dispatcher.slot():
            done = run_once(
                image.id,
                [*image.entrypoint, argument],
                mounts=[Mount(model, MODEL_FOLDER)],
                timeout=2 * trial.start_seconds + 10,
            )
        said = _INCIDENTAL.sub("", f"{done.stdout}\n{done.stderr}".strip())
        if not done.timed_out and (ending in said if ending else not said):
            return True
    return False
