"""The Python API's page, which docs/generate.py writes.

Types, defaults and docstrings are read from the source, as their objects print differently from one Python
to the next.
"""

import ast
import copy
import functools
import importlib
import inspect
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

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
# Users make these records, so their defaults are public. Any other record's constructor is ours to change.
SETTINGS = {"JobOptions", "Limits", "Recording"}
# The other classes that users may call.
CONSTRUCTED = {"Encoder", "ModelArchive", "PyTreeFuture"}

INTRODUCTION = """\
This page, [the commands and their flags](commands.md), [the check ids](checks.md) and the exit statuses are the public
interface. A program written against them keeps working in later releases. Every other name is private.

`LocalSession`, `LocalPipelineSession` and `ModelTrainer` in `traingate.sdk` are public too, and so are `LocalSession`
and `ModelTrainer` in `traingate.sdk.v3`. They take the arguments of the SDK's classes,
and [a few of their own](sdk.md).

Type aliases are written out in full. A class of traingate's that appears in a type but has no entry here is private."""

_WIDTH = 100


def api_page(notice: str) -> Iterator[str]:
    yield from ("# Python API", "", notice, "", INTRODUCTION, "")
    for title in (*PUBLIC, "pytest fixtures"):
        yield f"- [{title}](#{title.replace('.', '').replace(' ', '-')})"
    for module_name, names in PUBLIC.items():
        module = importlib.import_module(module_name)
        yield from ("", f"## {module_name}", "", _meaning(_tree(module_name)))
        for name in names or module.__all__:
            value = getattr(module, name)
            node = _definition(value)
            is_class = isinstance(node, ast.ClassDef)
            code = _declaration(value) if is_class else _call(f"def {name}", node, _home(value))
            yield from ("", f"### {name}", "", "```python", code, "```", "", _meaning(node))
            if is_class:
                yield from _members(value)
    fixtures = [
        (f"`{node.name}`", _meaning(node))
        for plugin in traingate.plugin.pytest_plugins
        for node in _tree(plugin).body
        if any("pytest.fixture" in ast.unparse(mark) for mark in getattr(node, "decorator_list", ()))
    ]
    yield from ("", "## pytest fixtures")
    yield from _table(("Fixture", "Meaning"), sorted(fixtures))


def _declaration(kind: type) -> str:
    name, node = kind.__name__, _definition(kind)
    if name in CONSTRUCTED:
        (constructor,) = (each for each in node.body if getattr(each, "name", "") == "__init__")
        return _call(name, constructor, kind.__module__).removesuffix(" -> None")
    if issubclass(kind, BaseException):
        return f"class {name}({', '.join(map(ast.unparse, node.bases))})"
    return f"{name}(**fields)" if name in SETTINGS else f"class {name}"


def _members(kind: type) -> Iterator[str]:
    """A class shows what it inherits from our private bases. An exception shows only what it adds."""
    is_error, is_settings = issubclass(kind, BaseException), kind.__name__ in SETTINGS
    owners = [kind] if is_error else [k for k in kind.__mro__[::-1] if k.__module__.startswith("traingate.")]
    bound = {"Self": ast.Name(kind.__name__)}
    for base in _definition(kind).bases:
        if isinstance(base, ast.Subscript):  # Such as BackgroundJob[JobResult].
            bound["Result"] = base.slice
    fields, methods = {}, {}
    for owner in owners:
        for name, node, meaning in _statements(_definition(owner).body):
            if name.startswith("_") or (is_error and hasattr(kind.__base__, name)):
                continue
            marks = "".join(map(ast.unparse, getattr(node, "decorator_list", ())))
            if isinstance(node, ast.FunctionDef) and "property" not in marks:
                called = f"{kind.__name__}.{name}" if marks in ("staticmethod", "classmethod") else name
                methods[name] = f"`{_call(called, node, owner.__module__, bound, wrap=False)}`", meaning
                continue
            annotation = getattr(node, "annotation", None) or getattr(node, "returns", None)
            written = f"`{_type(annotation, owner.__module__, bound)}`" if annotation else ""
            fields[name] = f"`{name}`", written, *([_default(node)] * is_settings), meaning
    yield from _table(("Name", "Type", *["Default"] * is_settings, "Meaning"), fields.values())
    yield from _table(("Method", "Meaning"), methods.values())


def _statements(body: Sequence[ast.stmt], prefix: str = "") -> Iterator[tuple[str, ast.stmt, str]]:
    """Each name that a class's body or its `__init__` defines, with the statement and its docstring."""
    for node, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.FunctionDef) and node.name == "__init__":
            yield from _statements(node.body, "self.")
        elif isinstance(node, ast.FunctionDef) and not prefix:
            yield node.name, node, _meaning(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            for name in map(ast.unparse, getattr(target, "elts", [target])):
                if name.startswith(prefix):
                    yield name.removeprefix(prefix), node, _meaning(ast.Module([following], []))


def _default(node: ast.stmt) -> str:
    if isinstance(node, ast.FunctionDef):
        return "derived"
    return f"`{_code(node.value)}`".replace("field(default_factory=dict)", "{}") if node.value else "required"


def _call(
    name: str, node: ast.FunctionDef, module: str, bound: Mapping[str, ast.expr] = {}, *, wrap: bool = True
) -> str:
    def parameter(argument: ast.arg, default: ast.expr | None = None) -> str:
        typed = f"{argument.arg}: {_type(argument.annotation, module, bound)}"
        return f"{typed} = {_code(default)}" if default else typed

    given = node.args
    defaults = [None] * (len(given.args) - len(given.defaults)) + given.defaults
    parts = [
        parameter(a, d) for a, d in zip(given.args, defaults, strict=True) if a.arg not in ("self", "cls")
    ]
    if given.vararg or given.kwonlyargs:
        parts.append(f"*{parameter(given.vararg) if given.vararg else ''}")
    parts += map(parameter, given.kwonlyargs, given.kw_defaults)
    parts += [f"**{parameter(given.kwarg)}"] if given.kwarg else []
    returns = _type(node.returns, module, bound)
    line = f"{name}({', '.join(parts)}) -> {returns}"
    if wrap and len(line) > _WIDTH:
        return "\n".join([f"{name}(", *(f"    {part}," for part in parts), f") -> {returns}"])
    return line


def _type(annotation: ast.expr, module: str, bound: Mapping[str, ast.expr] = {}) -> str:
    class Expand(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return bound.get(node.id) or ast.Name(_alias(node.id, module))

    if isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
        annotation = ast.parse(annotation.value, mode="eval").body
    return _code(Expand().visit(copy.deepcopy(annotation)))


def _alias(name: str, module: str) -> str:
    """What the name stands for in that module if it is an alias or a bounded TypeVar, or else the name."""
    for node in _tree(module).body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            is_variable = isinstance(node.value, ast.Call)
            return _type(node.value.keywords[0].value if is_variable else node.value, module)
        is_ours = isinstance(node, ast.ImportFrom) and node.module.startswith("traingate.")
        if is_ours and name in (each.name for each in node.names):
            return _alias(name, node.module)
    return name


@functools.cache
def _tree(module: str) -> ast.Module:
    return ast.parse(inspect.getsource(importlib.import_module(module)))


def _home(value: type) -> str:
    """The module that defines it. A function that pickles refer to gives another as its `__module__`."""
    return value.__globals__["__name__"] if inspect.isfunction(value) else value.__module__


def _definition(value: type) -> ast.ClassDef | ast.FunctionDef:
    return next(node for node in _tree(_home(value)).body if getattr(node, "name", "") == value.__name__)


def _code(node: ast.expr) -> str:
    return ast.unparse(node).replace("'", '"').replace(" ** ", "**")


def _meaning(node: ast.AST) -> str:
    """Outside a code span, GitHub would take `<` for the start of a tag."""
    return re.sub(r"(`[^`]*`)|<", lambda found: found[1] or "&lt;", ast.get_docstring(node) or "")


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    lines = [
        "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) + " |" for row in rows
    ]
    if lines:
        yield from ("", f"| {' | '.join(headings)} |", "|---" * len(headings) + "|", *lines)
