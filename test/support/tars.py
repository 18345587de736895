"""Write a tar member by member, including members that no sound tool would write."""

import io
import tarfile


def member(name, content=b"", kind=tarfile.REGTYPE, to=""):
    info = tarfile.TarInfo(name)
    info.type, info.linkname, info.size = kind, to, len(content)
    return info, content


def symlink(name, to):
    return member(name, kind=tarfile.SYMTYPE, to=to)


def tar_of(*members):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for info, content in members:
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()
