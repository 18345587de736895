"""The `.keras` zip: metadata.json, config.json and the weights in HDF5."""

import re
import zipfile
from collections.abc import Iterator
from functools import partial

from traingate.artifacts import names
from traingate.artifacts.findings import DamageError
from traingate.artifacts.formats import documents, keras_config
from traingate.artifacts.formats.hdf5 import add_positional_weights, all_objects, hdf5_damage, open_part
from traingate.artifacts.formats.keras_agreement import check_positional_weights
from traingate.artifacts.formats.reading import BLOCK_BYTES, OtherFormatError, Reading
from traingate.artifacts.formats.stored import Extent
from traingate.artifacts.formats.zips import find_stored, require_checksum, require_within_limits, zip_damage

_CONFIG, _METADATA, _WEIGHTS = "config.json", "metadata.json", "model.weights.h5"
_WEIGHTS_FILE = re.compile(r"model(_\d+)?\.weights\.h5")
_LOCAL_HEADER_BYTES = 30
_MAX_RATIO = 50


def read(reading: Reading) -> None:
    archive = _open(reading)
    held = archive.namelist()
    if any(name.endswith(".pkl") for name in held):
        reading.note(
            "model.runs-code", f"{reading.path} holds a pickle, which can run any code when it is loaded."
        )
    if not _claims_to_be_keras(reading) and not _is_from_keras(archive, reading):
        raise OtherFormatError
    _check_limits(archive, reading)
    weight_files = [name for name in held if _WEIGHTS_FILE.fullmatch(name)]
    other_weights = "model.weights.npz" in held
    missing = [name for name in (_CONFIG, _METADATA) if name not in held]
    missing += [] if weight_files or other_weights else [_WEIGHTS]
    if missing:
        raise DamageError("model.incomplete", f"{reading.path} lacks {' and '.join(missing)}.")
    wanted = {_CONFIG, _METADATA, *weight_files}
    parts = {it.filename: _verified(archive, it, it.filename in wanted, reading) for it in archive.infolist()}
    metadata = documents.parse_json(parts[_METADATA].read(), f"{reading.path}: {_METADATA}", reading)
    if "keras_version" in metadata:
        reading.versions["keras"] = str(metadata["keras_version"])
    config = documents.parse_json(parts[_CONFIG].read(), f"{reading.path}: {_CONFIG}", reading)
    keras_config.describe(config, reading)
    if not weight_files:
        raise DamageError(
            "model.not-checked", f"{reading.path} keeps its weights as .npz, which was not read."
        )
    for name in weight_files:
        with hdf5_damage(f"{name} in {reading.path}"):
            add_positional_weights(all_objects(open_part(parts[name], reading), reading), reading)
    keras_config.require_weights(config, reading)
    reading.cross_checks.append(partial(check_positional_weights, config, reading))


def _claims_to_be_keras(reading: Reading) -> bool:
    return names.suffix(reading.path) == ".keras"


def _is_from_keras(archive: zipfile.ZipFile, reading: Reading) -> bool:
    """Other programs also pack a config.json and a metadata.json."""
    held = archive.namelist()
    if _WEIGHTS in held or _METADATA not in held:
        return _WEIGHTS in held and (_CONFIG in held or _METADATA in held)
    with zip_damage(f"{_METADATA} in {reading.path}"), archive.open(_METADATA) as metadata:
        return b'"keras_version"' in metadata.read(BLOCK_BYTES)


def _open(reading: Reading) -> zipfile.ZipFile:
    path = reading.files[reading.path]
    try:
        with zip_damage(reading.path):
            return reading.cleanup.enter_context(zipfile.ZipFile(path))
    except DamageError:
        with path.open("rb") as stream:
            first_name = stream.read(100)[_LOCAL_HEADER_BYTES:]
        if _claims_to_be_keras(reading) or first_name.startswith(_METADATA.encode()):
            raise
        raise OtherFormatError from None


def _check_limits(archive: zipfile.ZipFile, reading: Reading) -> None:
    limits, members = reading.limits, archive.infolist()
    require_within_limits(archive, reading.path, reading)
    for member in members:
        if member.filename in (_CONFIG, _METADATA):
            reading.require_small(f"{member.filename} in {reading.path}", member.file_size)
            if member.file_size > limits.description_bytes // 16 + _MAX_RATIO * member.compress_size:
                problem = (
                    f"unpacks from {member.compress_size:,} bytes to {member.file_size:,}, as no model's does"
                )
                raise DamageError("model.limit", f"{member.filename} in {reading.path} {problem}.")


def _verified(archive: zipfile.ZipFile, member: zipfile.ZipInfo, wanted: bool, reading: Reading) -> Extent:
    """Check the member's CRC, and return its bytes if they are wanted. Keras itself compresses no member."""
    what = f"{member.filename} in {reading.path}"
    if member.compress_type == zipfile.ZIP_STORED:
        extent = find_stored(archive, member, Extent.of(reading.files[reading.path]), what)
        require_checksum(extent, member, what, reading)
        return extent

    def blocks() -> Iterator[bytes]:
        with zip_damage(what), archive.open(member) as stream:
            while block := stream.read(BLOCK_BYTES):
                reading.tick()
                yield block

    if wanted:
        return Extent.of(reading.spill(blocks()))
    for _ in blocks():  # Reading a member to its end is what checks its CRC.
        pass
    return Extent.of(b"")
