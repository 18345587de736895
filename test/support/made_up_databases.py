"""Vulnerability databases of invented records, for the real scanners."""

import json
import sqlite3
import struct
import zipfile
from contextlib import closing
from datetime import UTC, datetime
from functools import reduce

PAGE = 4096


def write_osv_database(folder, ecosystem, records):
    path = folder / "osv-scanner" / ecosystem / "all.zip"
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for record in records:
            archive.writestr(f"{record['id']}.json", json.dumps(record))


def write_grype_seed(path):
    """`grype db import` adds all the other tables."""
    with closing(sqlite3.connect(path)) as database, database:
        columns = "build_timestamp datetime not null, model integer, revision integer, addition integer"
        database.execute(f"create table db_metadata({columns})")
        database.execute("insert into db_metadata values (?, 6, 1, 0)", [str(datetime.now(UTC))])


def add_grype_record(path, name, package, fix, providers=("github", "debian")):
    """A critical flaw in every version of a Python package below `fix`."""
    record = {"id": name, "severities": [{"scheme": "CHMLN", "value": "critical", "rank": 1}]}
    affected = {
        "version": {"type": "python", "constraint": f"<{fix}"},
        "fix": {"version": fix, "state": "fixed"},
    }
    rows = {
        "blobs(id, value)": [(1, json.dumps(record)), (2, json.dumps({"ranges": [affected]}))],
        "providers(id)": [(provider,) for provider in providers],
        "packages(id, ecosystem, name)": [(1, "python", package)],
        "vulnerability_handles(id, name, status, provider_id, blob_id)": [(1, name, "active", "github", 1)],
        "affected_package_handles(vulnerability_id, package_id, blob_id)": [(1, 1, 2)],
    }
    with closing(sqlite3.connect(path)) as database, database:
        for table, values in rows.items():
            database.executemany(f"insert into {table} values ({', '.join('?' * len(values[0]))})", values)


def write_trivy_database(cache, name, package, fix):
    """A critical flaw in every version of a source package of Debian 12 below `fix`."""
    buckets = {
        "debian 12": {package: {name: json.dumps({"FixedVersion": fix})}},
        "vulnerability": {name: json.dumps({"Severity": "CRITICAL"})},
    }
    dates = dict.fromkeys(["UpdatedAt", "NextUpdate", "DownloadedAt"], datetime.now(UTC).isoformat())
    (cache / "db").mkdir(parents=True, exist_ok=True)
    (cache / "db/trivy.db").write_bytes(_bolt_file(buckets))
    (cache / "db/metadata.json").write_text(json.dumps({"Version": 2, **dates}))


def _bolt_file(buckets):
    """bbolt's format, which has no writer for Python: two meta pages, a free list, and a leaf for each bucket."""
    leaves = []

    def page(number, kind, count=0, body=b""):
        return (struct.pack("<QHHI", number, kind, count, 0) + body).ljust(PAGE, b"\0")

    def add(bucket):
        heads, body = b"", b""
        for index, (key, value) in enumerate(sorted(bucket.items())):
            is_bucket = isinstance(value, dict)
            stored = add(value) if is_bucket else value.encode()
            offset = 16 * (len(bucket) - index) + len(body)
            heads += struct.pack("<4I", is_bucket, offset, len(key), len(stored))
            body += key.encode() + stored
        number = 3 + len(leaves)
        leaves.append(page(number, 2, len(bucket), heads + body))
        return struct.pack("<QQ", number, 0)

    root = add(buckets)
    meta = struct.pack("<4I16s3Q", 0xED0CDAED, 2, PAGE, 0, root, 2, 3 + len(leaves), 1)
    fnv1a = reduce(lambda sum, byte: (sum ^ byte) * 0x100000001B3 % 2**64, meta, 0xCBF29CE484222325)
    meta += struct.pack("<Q", fnv1a)
    return b"".join([page(0, 4, body=meta), page(1, 4, body=meta), page(2, 16), *leaves])
