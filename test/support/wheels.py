"""Tiny wheels, so that pip has something real to install with no index."""

import io
import zipfile


def wheel_bytes(name, version, *, requires=(), modules=None):
    info = f"{name}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files = {
        **(modules or {f"{name}.py": ""}),
        f"{info}/METADATA": "\n".join([*metadata, *(f"Requires-Dist: {item}" for item in requires), ""]),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return buffer.getvalue()
