"""Loads the catalogue: the built-in signatures, from a cache, and then a site's and a repository's."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from sgate.host.scan.windows import SEVERE, Probe
from sgate.protocol import codec
from sgate.triage.cache import cached
from sgate.triage.catalogue.signature import Signature, SignatureRole

_HERE = Path(__file__).parent
_SHORTEST_PROBE = 7  # shorter keywords are on too many lines to lead anywhere
_READERS = ("load.py", "keywords.py", "signature.py", "signature_file.py")


class Catalogue:
    """All signatures in use, indexed by id and by keyword."""

    def __init__(self, signatures: Iterable[Signature]) -> None:
        """Of two signatures with one id, the later is kept."""
        self.by_id = {signature.id: signature for signature in signatures}
        self.signatures = tuple(self.by_id.values())
        self.by_keyword: dict[bytes, list[tuple[Signature, str]]] = {}
        for signature in self.signatures:
            for pattern, keywords in zip(signature.patterns, signature.keywords, strict=True):
                for keyword in keywords:
                    self.by_keyword.setdefault(keyword.encode(), []).append((signature, pattern))

    @cached_property
    def probes(self) -> list[Probe]:
        """What the scanner looks for in the middle of a large log: the keywords and patterns of causes."""
        probes = []
        for keyword, uses in self.by_keyword.items():
            causes = [(use.precedence, pattern) for use, pattern in uses if use.role is SignatureRole.CAUSE]
            precedence = max(causes)[0] if causes else 0
            if causes and (len(keyword) >= _SHORTEST_PROBE or precedence >= SEVERE):
                probes.append(Probe(keyword.decode(), [pattern for _, pattern in causes], precedence))
        return probes


def load_catalogue(extra_files: Sequence[Path] = ()) -> Catalogue:
    """Return the built-in signatures and those of `extra_files`, which replace any with the same id."""
    files = sorted((_HERE / "signatures").glob("*.yml"))
    sources = [path.read_bytes() for path in (*files, *(_HERE / name for name in _READERS))]
    stored = cached("signatures", sources, lambda: _encode(_read(files, built_in=True)))
    built_in = [codec.decode(Signature, record) for record in json.loads(stored)]
    return Catalogue([*built_in, *_read(extra_files, built_in=False)])


def _read(files: Sequence[Path], *, built_in: bool) -> list[Signature]:
    if not files:
        return []
    from sgate.triage.catalogue.signature_file import read_signatures

    return [signature for path in files for signature in read_signatures(path, built_in=built_in)]


def _encode(signatures: list[Signature]) -> bytes:
    """The signatures as JSON, without the examples, which only the checks of a file need."""
    bare = [dataclasses.replace(signature, matches=(), misses=()) for signature in signatures]
    return codec.dumps(bare).encode()
