"""Expand manifest files into the objects that they name."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from traingate.errors import UsageError
from traingate.runner.storage import Storage, StoredObject, local_path, safe_key

MAX_MANIFEST_BYTES = 256 * 2**20

Sample = tuple[StoredObject | bytes, ...]
"""What sharding and shuffling keep together: one object, or the attributes of one augmented line."""


def read_manifest(storage: Storage, uri: str) -> list[Sample]:
    remedy = 'Write it as [{"prefix": "s3://BUCKET/PATH/"}, "relative/key", ...].'
    entries = _parse(_read_text(storage, uri), f"The manifest {uri}", remedy)
    if not isinstance(entries, list):
        raise UsageError(f"The manifest {uri} is not a list.", remedy)
    samples: list[Sample] = []
    prefix = None
    for number, entry in enumerate(entries, start=1):
        if isinstance(entry, dict) and isinstance(entry.get("prefix"), str):
            prefix = entry["prefix"]
        elif isinstance(entry, str) and prefix is not None:
            samples.append((_named_object(safe_key(entry, uri), prefix + entry, uri),))
        else:
            raise UsageError(
                f"Entry {number} of the manifest {uri} is no prefix, nor a key after one.", remedy
            )
    return samples


def read_augmented_manifest(storage: Storage, uri: str, attributes: Sequence[str]) -> Iterator[Sample]:
    remedy = f"Write one JSON object a line, each with {', '.join(attributes)}."
    for number, line in enumerate(_read_text(storage, uri).split("\n"), start=1):
        if not line.strip():
            continue
        fields = _parse(line, f"Line {number} of {uri}", remedy)
        missing = [name for name in attributes if not isinstance(fields, dict) or name not in fields]
        if missing:
            raise UsageError(f"Line {number} of {uri} has no {missing[0]!r}.", remedy)
        yield tuple(_attribute(name, fields[name], uri) for name in attributes)


def _attribute(name: str, value: object, manifest: str) -> StoredObject | bytes:
    if name.endswith("-ref"):
        return _named_object(name, str(value), manifest)
    return (value if isinstance(value, str) else json.dumps(value)).encode(errors="replace")


def _named_object(key: str, uri: str, manifest: str) -> StoredObject:
    path = local_path(uri)
    # A manifest fetched from S3 may not reach into this machine's files.
    usable = uri.startswith("s3://") if path is None else manifest.startswith("file://") and path.is_file()
    if not usable:
        raise UsageError(f"The manifest {manifest} names {uri}, which does not exist.", "Correct that entry.")
    return StoredObject(key, uri)


def _read_text(storage: Storage, uri: str) -> str:
    if (path := local_path(uri)) and not path.is_file():
        raise UsageError(f"The manifest {path} is not a file.", "Name the manifest, or use S3Prefix.")
    with storage.open(uri) as stream:
        data = stream.read(MAX_MANIFEST_BYTES + 1)
    if len(data) > MAX_MANIFEST_BYTES:
        raise UsageError(
            f"The manifest {uri} is over {MAX_MANIFEST_BYTES >> 20} MiB.", "Test on a part of it."
        )
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise UsageError(f"The manifest {uri} is not UTF-8 text.", "Save it as UTF-8.") from error


def _parse(text: str, what: str, remedy: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{what} is not valid JSON: {error}.", remedy) from error
