"""Packs the parts of sgate that run on a cluster into zip files that any Python 3.9 can execute."""

from __future__ import annotations

import io
import zipfile
from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[2]


@cache
def bundle(package: str) -> bytes:
    """A zipapp of a package and `protocol`, which runs its `main.main()`. Equal sources give equal bytes."""
    files = [_PACKAGE / "__init__.py"]
    for name in ("protocol", package):
        files += sorted((_PACKAGE / name).rglob("*.py"))
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("__main__.py"), f"from sgate.{package}.main import main\nmain()\n")
        for file in files:
            archive.writestr(zipfile.ZipInfo(f"sgate/{file.relative_to(_PACKAGE)}"), file.read_bytes())
    return buffer.getvalue()
