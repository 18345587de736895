"""The page of known causes, from their table."""

import inspect
import re
from collections.abc import Iterator
from itertools import groupby

from traingate.causes.table import CAUSES

INTRODUCTION = """\
These are the causes that traingate can name when a job or a server fails. Each name is the `cause` of a diagnosis,
and a word in capitals and italics stands for a fact of your job. [When it fails](failures.md) says how they are
told, and [Endpoints](endpoints.md#when-it-fails) has those that come from pings."""
KINDS = {"training": "training jobs", "processing": "processing jobs", "serving": "servers"}
# Their evidence supplies the whole sentence.
SUPPLIED = {
    "{fault}": "What [`image.starts`](checks.md#imagestarts) would say.",
    "{remedy}": "It depends on what was found.",
}


def causes_page(generated: str) -> Iterator[str]:
    yield from ("# Known causes", "", generated, "", INTRODUCTION)
    for name, rows in groupby(sorted(CAUSES, key=lambda cause: cause.name), lambda cause: cause.name):
        yield from ("", f"## {name}")
        for cause in rows:
            place = "how it ended" if cause.seen_in == "ending" else "its error"
            evidence = f" {inspect.getdoc(cause.evidence)}" if cause.evidence else ""
            yield from ("", f"> {_shown(cause.problem)}", "")
            yield f"- **Remedy:** {_shown(cause.remedy)}"
            yield f"- **Told for** {', '.join(KINDS[kind] for kind in cause.kinds)}.{evidence}"
            yield f"- **Symptom,** in {place}: `` {cause.symptom} ``"


def _shown(template: str) -> str:
    text = template.replace("<", "&lt;")
    return SUPPLIED.get(template) or re.sub(r"\{(\w+)\}", lambda match: f"*{match[1].upper()}*", text)
