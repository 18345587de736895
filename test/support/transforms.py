"""Transform requests, and the binary formats that they split."""

import struct

import google_crc32c

from traingate.jobs.names import to_uri

MB = 2**20
MAGIC = struct.pack("<I", 0xCED7230A)


def transform_request(source, output, **fields):
    """Each field goes into the section that it belongs to."""

    def taken(*names):
        return {name: fields.pop(name) for name in names if name in fields}

    data = {"S3DataSource": {"S3DataType": "S3Prefix", "S3Uri": to_uri(source), **taken("S3DataType")}}
    return {
        "TransformInput": {"DataSource": data, **taken("ContentType", "SplitType", "CompressionType")},
        "TransformOutput": {"S3OutputPath": to_uri(output), **taken("Accept", "AssembleWith")},
        "TransformResources": {"InstanceType": "local", "InstanceCount": 1, **taken("InstanceCount")},
    } | fields


def files_under(folder):
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def record_io(payload):
    """As MXNet's writer: the record is parted wherever the magic number stands on a 4-byte boundary."""
    cuts = [at for at in range(0, len(payload), 4) if payload[at : at + 4] == MAGIC]
    parts = [payload[start + 4 : end] for start, end in zip([-4, *cuts], [*cuts, None], strict=True)]
    flags = [1, *[2] * (len(parts) - 2), 3] if cuts else [0]
    return b"".join(
        MAGIC + struct.pack("<I", flag << 29 | len(part)) + part + bytes(-len(part) % 4)
        for flag, part in zip(flags, parts, strict=True)
    )


def tf_record(payload):
    def checked(data):
        crc = google_crc32c.value(data)
        return data + struct.pack("<I", (crc // 2**15 + crc % 2**15 * 2**17 + 0xA282EAD8) % 2**32)

    return checked(struct.pack("<Q", len(payload))) + checked(payload)
