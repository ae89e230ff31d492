"""A job's artifacts as a tar archive, which is made as it is sent."""

from __future__ import annotations

import tarfile
from collections.abc import Iterable, Iterator, Sequence

from sgate.host.artifact_files import StoredFile
from sgate.protocol.blobs import BLOCK_BYTES, FOLDER, LINK
from sgate.tools.artifacts.reader import ArtifactReader, is_plain


def tar_blocks(reader: ArtifactReader, files: Sequence[StoredFile], top: str, time: float) -> Iterator[bytes]:
    """The archive's bytes. It unpacks into the folder `top`, and all in it is dated `time`."""

    def header(file: StoredFile) -> bytes:
        member = tarfile.TarInfo(f"{top}/{file.path}")
        member.type = {FOLDER: tarfile.DIRTYPE, LINK: tarfile.SYMTYPE}.get(file.kind, tarfile.REGTYPE)
        member.mode, member.size, member.mtime = file.mode & 0o777, file.size_bytes, int(time)
        member.linkname = file.content if file.kind == LINK else ""
        return member.tobuf(tarfile.GNU_FORMAT)

    def parts() -> Iterator[bytes]:
        yield from (header(file) for file in files if file.kind == FOLDER)
        for file, blocks in reader.contents(list(filter(is_plain, files))):
            yield header(file)
            yield from blocks
            yield bytes(-file.size_bytes % tarfile.BLOCKSIZE)
        # Last, so that nothing is unpacked through one, even where names ignore case.
        yield from (header(file) for file in files if file.kind == LINK)
        yield bytes(2 * tarfile.BLOCKSIZE)

    return _joined(parts())


def _joined(parts: Iterable[bytes]) -> Iterator[bytes]:
    """The same bytes in large blocks, since the server changes threads for each."""
    block = bytearray()
    for part in parts:
        block += part
        if len(block) >= BLOCK_BYTES:
            yield bytes(block)
            block.clear()
    yield bytes(block)
