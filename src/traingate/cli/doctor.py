"""traingate doctor"""

import argparse
import importlib.metadata
from collections.abc import Callable

from traingate.daemon import health
from traingate.daemon.containers import why_no_gpu
from traingate.daemon.variants.platforms import wanted_platform
from traingate.errors import ExitStatus, TraingateError
from traingate.images.identity import hosting_caveat, require_layers, resolve_image
from traingate.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", nargs="?", metavar="IMAGE", help="also check that Docker has this image")


def run(arguments: argparse.Namespace) -> int:
    ready = _show("scratch", health.scratch_space) & _show("docker", health.daemon)
    has_image = True
    if ready:
        _show("store", health.store)
        _show("builder", health.builder, needed=False)
        ready = _show("platform", health.platform) & _show("files", health.shared_files)
        ready &= _show("selinux", health.mounts)
        if arguments.image:
            has_image = _show("image", lambda: _image(arguments.image))
        _show("gpu", _gpu, needed=False)
        _show("clean", health.leftovers, needed=False)
    _show("sdk", _sdk, needed=False)
    but = "" if has_image else ", but not in that image"
    print(f"This machine can run jobs{but}." if ready else "This machine cannot run jobs yet.")
    return ExitStatus.GOOD if ready and has_image else ExitStatus.UNDECIDED


def _show(topic: str, examine: Callable[[], str], *, needed: bool = True) -> bool:
    try:
        state, text = "ok", examine()
    except TraingateError as error:
        state, text = "FAIL" if needed else "note", str(error)
    print(f"{state:5} {topic:8} " + printable(text).replace("\n", "\n" + " " * 15), flush=True)
    return state == "ok"


def _image(reference: str) -> str:
    image = resolve_image(reference)
    require_layers(image)
    others = image.manifest.other_platforms if image.manifest else ()
    lines = [f"{image.id}, for {image.platform}", *(f"Its image for {name} is left out." for name in others)]
    if image.platform != wanted_platform():
        lines.append(f"The gate will reject it, as it is not for {wanted_platform()}.")
    return "\n".join(filter(None, [*lines, hosting_caveat(image)]))


def _gpu() -> str:
    if reason := why_no_gpu():
        raise TraingateError(reason, "GPU tests will skip, and a GPU image stays undecided.")
    return "Docker can give GPUs"


def _sdk() -> str:
    try:
        version = importlib.metadata.version("sagemaker")
    except importlib.metadata.PackageNotFoundError:
        raise TraingateError(
            "The SageMaker SDK is not installed; the commands do not need it.",
            "For estimators run: pip install 'traingate[sdk]' (or [sdk3] for ModelTrainer)",
        ) from None
    if not version.startswith("2."):
        raise TraingateError(
            f"SageMaker SDK {version} works with traingate.sdk.ModelTrainer and traingate.sdk.v3; estimators need v2.",
            "For estimators, in an environment of its own run: pip install 'traingate[sdk]'",
        )
    return f"SageMaker SDK {version}"
