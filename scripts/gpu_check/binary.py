"""Finds the roofmark binary to check."""

from __future__ import annotations

import hashlib
import os
import platform
import shutil
import tarfile
from pathlib import Path


def locate(given: Path | None, beside: Path, scratch: Path) -> Path:
    """`beside` is the folder of gpu-check: an unpacked tarball, or scripts/ in a checkout."""
    path = given or beside / "roofmark"
    if not given and not path.exists():
        tarballs = list(beside.parent.glob(f"dist/roofmark-*-{platform.machine()}-linux.tar.gz"))
        if not tarballs:
            raise ValueError("no roofmark beside this script or in dist/: run scripts/dist, or name one")
        path = max(tarballs, key=lambda tarball: tarball.stat().st_mtime)
    if path.name.endswith(".tar.gz"):
        return unpack(path, scratch / "roofmark")
    if not (path.is_file() and os.access(path, os.X_OK)):
        raise ValueError(f"{path} is neither a program nor a .tar.gz")
    return path.resolve()


def unpack(tarball: Path, binary: Path) -> Path:
    digest = hashlib.sha256(tarball.read_bytes()).hexdigest()
    checksum = tarball.with_name(tarball.name + ".sha256")
    if checksum.exists() and not checksum.read_text().startswith(digest):
        raise ValueError(f"{tarball} does not match its checksum: copy it again")
    try:
        with tarfile.open(tarball) as archive:
            # Bash's completion script has the same name.
            programs = (member for member in archive if member.isfile() and member.mode & 0o100)
            member = next((program for program in programs if Path(program.name).name == "roofmark"), None)
            content = archive.extractfile(member) if member else None
            if content is None:
                raise ValueError(f"{tarball} holds no roofmark")
            with binary.open("wb") as copy:
                shutil.copyfileobj(content, copy)
    except (tarfile.TarError, EOFError) as error:
        raise ValueError(f"{tarball} is damaged: copy it again") from error
    binary.chmod(0o755)
    return binary
