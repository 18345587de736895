"""Which of our own goldens an image is not expected to load. A user's golden is never excused."""

from collections.abc import Mapping

from packaging.version import InvalidVersion, Version

from traingate.goldens.files import Golden

# The Keras 2 golden that every Keras 3 reads, and so keeps Keras under test in images of any age.
_LOADS_ON_KERAS_3 = {"tf2.15-dense-h5"}


def known_break(golden: Golden, runtime: Mapping[str, str]) -> str:
    """Return why `runtime` may fail to load the golden, or nothing if it must load it."""
    if not golden.bundled:
        return ""
    library = "tensorflow" if golden.kind in ("savedmodel", "checkpoint") else "keras"
    if library == "keras" and "keras" not in runtime:
        return "this image has no Keras"
    wrote, has = _minor(golden.versions.get(library, "")), _minor(runtime.get(library, ""))
    if wrote > has > ():
        name = "Keras" if library == "keras" else "TensorFlow"
        return f"saved by {name} {golden.versions[library]}, which is newer than this image's"
    if library == "keras" and wrote[:1] < has[:1] and golden.name not in _LOADS_ON_KERAS_3:
        return "Keras 3 does not read every Keras 2 file"
    return ""


def _minor(version: str) -> tuple[int, ...]:
    try:
        return Version(version).release[:2]
    except InvalidVersion:
        return ()
