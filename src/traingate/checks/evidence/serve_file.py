"""Find the file called `serve`, and tell whether a package installed it."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from traingate.images.identity import Image
from traingate.images.layers import LayerFile, layer_folders, summarise_layers
from traingate.images.start.filesystem import Filesystem

_HEAD_BYTES = 2**16
_MAX_LIST_BYTES = 2**25
_LINKS_INTO_USR = ("/bin", "/sbin")
# As pip, uv and conda write a console script, and as `setup.py install` does.
_CONSOLE_SCRIPT = re.compile(rb"-script\\?\.pyw|(removesuffix|endswith)\(.\.exe|EASY-INSTALL-")
_IN_A_PACKAGE = re.compile(r"/(site-packages|dist-packages|node_modules|gems)/")
_INTERPRETER = re.compile(r"(.*/)?(python[\d.]*|(ba|da)?sh|Rscript)( -\w+)*")
_LIST_OF_FILES = re.compile(r"\.dist-info/RECORD$|^/var/lib/dpkg/info/.*\.list$|/conda-meta/.*\.json$")


@dataclass(frozen=True)
class ServeFile:
    path: str
    head: bytes = field(default=b"", repr=False)

    @property
    def is_from_package(self) -> bool:
        """As far as the file shows. `is_listed_by_package` knows more, but has to go over the layers."""
        return bool(_CONSOLE_SCRIPT.search(self.head[:1024]) or _IN_A_PACKAGE.search(self.path))


def find_serve_file(image: Image) -> ServeFile | None:
    """One that cannot be executed counts too, and so does a link that leads nowhere."""
    files = Filesystem(image)
    # An ENTRYPOINT such as ["python"] looks in the working folder.
    is_argument = _INTERPRETER.fullmatch(" ".join(image.entrypoint))
    places = [files.absolute("serve")] if is_argument else files.places("serve")
    if _surely_lacks(image, places):
        return None
    with files:
        for place in filter(files.exists, places):
            if (status := files.stat(place)) is None:
                return ServeFile(place)
            if not status.is_folder:
                return ServeFile(status.path, files.read(status.path, _HEAD_BYTES) or b"")
    return None


def _surely_lacks(image: Image, places: Sequence[str]) -> bool:
    """Where the layers can be read in place, the many images with no `serve` are spared a container."""
    layers = layer_folders(image)
    folders = {str(folder) for place in places for folder in PurePosixPath(place).parents[:-1]}
    if "/usr/bin" in folders:
        folders.difference_update(_LINKS_INTO_USR)
    return bool(layers) and not any(_may_lead_there(layer, places, folders) for layer in layers)


def _may_lead_there(layer: Path, places: Sequence[str], folders: set[str]) -> bool:
    return (
        not os.access(layer, os.R_OK | os.X_OK)
        or any(os.path.lexists(f"{layer}{place}") for place in places)
        or any(os.path.islink(f"{layer}{folder}") for folder in folders)
    )


def is_listed_by_package(image: Image, file: ServeFile) -> bool:
    """Whether pip, dpkg or conda recorded the file in the step that last wrote it."""

    def look(files: Iterator[LayerFile]) -> tuple[bool, bool]:
        sizes, recorded = set(), set()
        for each in files:
            if each.path == file.path:
                sizes.add(str(each.size))
            elif _LIST_OF_FILES.search(each.path):
                recorded.update(_recorded_sizes(each, file.path))
        return bool(sizes), bool(recorded & {"", *sizes})

    listed = [is_listed for has_file, is_listed in summarise_layers(image, look) if has_file]
    return bool(listed and listed[-1])


def _recorded_sizes(listing: LayerFile, path: str) -> list[str]:
    """Only pip records a size."""
    with listing.open() as stream:
        text = stream.read(_MAX_LIST_BYTES).decode(errors="replace")
    ending = re.escape("/".join(path.split("/")[-2:]))
    return re.findall(rf'(?m){ending}(?:,[^,\n]*,(\d*))?(?:"|\r?$)', text)
