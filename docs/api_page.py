"""The Python API's page, which docs/generate.py writes."""

import dataclasses
import importlib
import inspect
import re
from collections.abc import Iterator

import traingate.plugin

# Each module's public names; None stands for its `__all__`.
PUBLIC = {
    "traingate.errors": ["TraingateError", "UsageError", "UndecidedError", "InfrastructureError"],
    "traingate.gate": None,
    "traingate.jobs": None,
    "traingate.jobs.result": ["HostResult", "MetricPoint", "Clash"],
    "traingate.artifacts": None,
    "traingate.probes.models": None,
    "traingate.goldens": None,
    "traingate.serialization.bytecode": None,
    "traingate.serialization.directory": None,
    "traingate.serialization.pytree": None,
    "traingate.serialization.kerasjs": None,
}
API_INTRODUCTION = """\
This page, [the commands and their flags](commands.md), [the check ids](checks.md) and the exit statuses are the public
interface. A program written against them keeps working in later releases. Every other name is private.

`LocalSession`, `LocalPipelineSession` and `ModelTrainer` in `traingate.sdk` are public too, and so are `LocalSession`
and `ModelTrainer` in `traingate.sdk.v3`. They take the arguments of the SDK's classes,
and [a few of their own](sdk.md)."""


def api_page(notice: str) -> Iterator[str]:
    yield from ("# Python API", "", notice, "", API_INTRODUCTION)
    for module_name, names in PUBLIC.items():
        module = importlib.import_module(module_name)
        yield from ("", f"## {module_name}", "", "```text")
        for name in names or module.__all__:
            yield from _entry(name, getattr(module, name))
        yield "```"
    plugins = [vars(importlib.import_module(name)) for name in traingate.plugin.pytest_plugins]
    fixtures = [name for plugin in plugins for name, value in plugin.items() if _is_fixture(value)]
    yield from ("", "## pytest fixtures", "", ", ".join(f"`{name}`" for name in sorted(fixtures)))


def _is_fixture(value: object) -> bool:
    # Before 8.4, pytest marks a plain function.
    return "Fixture" in type(value).__name__ or hasattr(value, "_pytestfixturefunction")


def _entry(name: str, value: object) -> Iterator[str]:
    if not inspect.isclass(value):
        yield name + (_signature(value) if callable(value) else "")
        return
    if issubclass(value, BaseException):
        yield f"exception {name}({', '.join(base.__name__ for base in value.__bases__)})"
        return
    # A result's constructor is ours to change; its fields are what users read.
    is_record = dataclasses.is_dataclass(value)
    yield f"class {name}" + ("" if is_record or name == "TrainingJob" else _signature(value))
    ours = [kind for kind in reversed(value.__mro__) if kind.__module__.startswith("traingate.")]
    members = {member: thing for kind in ours for member, thing in vars(kind).items() if member[0] != "_"}
    methods = {member: thing for member, thing in members.items() if inspect.isfunction(thing)}
    fields = [field.name for field in dataclasses.fields(value)] if is_record else _assigned(ours[0])
    if attributes := [a for a in dict.fromkeys([*fields, *members]) if a not in methods and a[0] != "_"]:
        yield "    " + " ".join(f".{attribute}" for attribute in attributes)
    for member, method in methods.items():
        yield f"    .{member}{_signature(method)}"


def _assigned(kind: type) -> list[str]:
    return re.findall(r"self\.([a-z]\w*)(?=: |, self| = )", inspect.getsource(kind.__init__))


def _signature(function: object) -> str:
    """Without annotations, which print differently from one Python to the next."""
    parameters = inspect.signature(function).parameters.values()
    plain = [p.replace(annotation=inspect.Parameter.empty) for p in parameters if p.name != "self"]
    return str(inspect.Signature(plain))
