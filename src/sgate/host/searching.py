"""Looking for texts in a stored tree."""

from __future__ import annotations

import os
from pathlib import Path

from sgate.protocol.blobs import BLOCK_BYTES, Blobs


def texts_in_tree(store: Path, tree: str, texts: list[str]) -> list[str]:
    """Those that a file holds."""
    blobs, missing = Blobs(store), {text: os.fsencode(text.strip()) for text in texts}
    overlap = max(map(len, missing.values()), default=0)
    for digest in blobs.contents(tree):
        with open(blobs.path(digest), "rb") as file:
            window = b""
            while missing and (block := file.read(BLOCK_BYTES)):
                window = window[-overlap:] + block
                missing = {text: data for text, data in missing.items() if data not in window}
    return [text for text in texts if text not in missing]
