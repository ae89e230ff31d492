"""A state folder as one file, moved to a made-up machine, and from there to the one that opens it."""

import contextlib
import re
import sqlite3
import tarfile
from pathlib import Path

STATES = Path(__file__).with_name("states")
PLACE, HOST = "/srv/sgate-old", "old-login"  # the folder that holds `home`, and its machine


def pack(home, archive):
    def anonymous(member):
        member.uid = member.gid = 0
        member.uname = member.gname = ""
        return member

    archive.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(archive, "w:xz") as tar:
        tar.add(home, "home", filter=anonymous)


def unpack(archive, folder):
    with tarfile.open(archive) as tar:
        tar.extraction_filter = getattr(tarfile, "tar_filter", None)
        tar.extractall(folder)
    home = folder / "home"
    move(home, {PLACE: str(folder)}, "*.json")
    return home


def move(home, names, files):
    """Replace names in the database, in folders' names, and in the text files that match the glob."""
    database = home / "state.sqlite"
    script = renamed(as_sql(database), names)
    database.unlink()  # an UPDATE would fire the triggers, and leave the old text in free pages
    for path in sorted(home.rglob("*"), reverse=True):
        if path.name in names:
            path.rename(path.with_name(names[path.name]))
        elif path.is_file() and path.match(files) and "blobs" not in path.parts:
            with contextlib.suppress(UnicodeError):
                text = path.read_bytes().decode()
                if (changed := renamed(text, names)) != text:
                    path.write_bytes(changed.encode())
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.executescript(script)


def as_sql(database):
    with contextlib.closing(sqlite3.connect(database)) as connection:
        [(version,)] = connection.execute("PRAGMA user_version")
        return "\n".join([*connection.iterdump(), f"PRAGMA user_version = {version};"])


def renamed(text, names):
    """The text with the names replaced, and without the checksums that this would break."""
    text = re.sub(r',"crc32":"[0-9a-f]{8}"', "", text)
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(rf"(?:(?<![\w-])|(?<=\\[nt]))({pattern})(?![\w-])", lambda found: names[found[1]], text)
