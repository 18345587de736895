"""Command-line options, and the markers that skip by processor."""

import pytest

from traingate.remote import service_options

PROCESSORS = ("cpu", "gpu")
_OPTIONS = {
    "image": "the image under test; {processor} in it stands for cpu or gpu",
    "docker-base-name": "the image's name, where --traingate-image is not given",
    "tag": "the image's tag, where --traingate-image is not given",
    "processor": "cpu (default), gpu or both",
    "framework-version": "default: the version of the framework in the image",
    "py-version": "default: the Python version in the image, such as py311",
    "instance-type": "default: local, or local_gpu for the gpu processor",
    "region": "default: that of your AWS settings, or us-west-2",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("traingate")
    for name, summary in _OPTIONS.items():
        group.addoption(f"--traingate-{name}", metavar=name.split("-")[-1].upper(), help=summary)
    group.addoption(
        "--traingate-stock-output-layout",
        action="store_true",
        help="have the sessions pack all of /opt/ml/output into output.tar.gz, as stock local mode does",
    )
    service_options.add_pytest_options(group)


def pytest_configure(config: pytest.Config) -> None:
    for processor in PROCESSORS:
        config.addinivalue_line(
            "markers", f"skip_{processor}: skip the test when the processor is {processor}"
        )
    if config.getoption("--traingate-processor"):
        processors(config)


def setting(config: pytest.Config, name: str) -> str | None:
    """Return our option, or else the user's own of the same name. Adding that name would clash with theirs."""
    value = config.getoption(f"--traingate-{name}") or config.getoption(f"--{name}", default=None)
    if isinstance(value, list | tuple):
        return ",".join(map(str, value))
    return str(value) if value else None


def processors(config: pytest.Config) -> list[str]:
    text = setting(config, "processor") or "cpu"
    chosen = list(PROCESSORS) if text == "both" else list(dict.fromkeys(text.replace(",", " ").split()))
    if not chosen or set(chosen) - set(PROCESSORS):
        raise pytest.UsageError(
            f"The processor cannot be {text!r}. Give --traingate-processor cpu, gpu or both."
        )
    return chosen


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    definitions = metafunc._arg2fixturedefs.get("processor")
    if not definitions or not definitions[-1].func.__module__.startswith("traingate."):
        return  # The test has no processor, or the user's own fixture of that name.
    names = [mark.args[0] for mark in metafunc.definition.iter_markers("parametrize") if mark.args]
    if any(
        "processor" in (name.replace(",", " ").split() if isinstance(name, str) else name) for name in names
    ):
        return
    if len(chosen := processors(metafunc.config)) > 1:
        metafunc.parametrize("processor", chosen, indirect=True, scope="session")


def pytest_runtest_setup(item: pytest.Item) -> None:
    unwanted = {processor for processor in PROCESSORS if item.get_closest_marker(f"skip_{processor}")}
    if not unwanted:
        return
    own = item.callspec.params.get("processor") if hasattr(item, "callspec") else None
    chosen = [own] if own else processors(item.config)
    if unwanted.issuperset(chosen):
        pytest.skip(f"marked skip_{chosen[0]}, and the processor is {chosen[0]}")
