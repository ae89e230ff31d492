"""Writes the hook's folder, and keeps it at the front of PYTHONPATH.

Its `sitecustomize` first loads the one that it hides, and then runs sgate's code.
"""

from __future__ import annotations

import pkgutil
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

PREFIX = "python-hook"
# Python 2 must get through this too.
_SITECUSTOMIZE = """\
import os, sys

_here, _module = os.path.dirname(__file__), sys.modules.pop("sitecustomize")
_index = sys.path.index(_here)
sys.path[:] = [_entry for _entry in sys.path if _entry != _here]
try:
    import sitecustomize
except ImportError as _error:
    if getattr(_error, "name", "sitecustomize") != "sitecustomize":
        raise
finally:
    sys.modules.setdefault("sitecustomize", _module)
    sys.path.insert(_index, _here)
    if sys.version_info >= (3, 6):
        {}
"""
_REDIRECT = """\
import sgate_detours
_tracked = []
def _read_tracked():
    if not _tracked:
        with open(_here + "/tracked", "rb") as file:
            _tracked.append(set(os.fsdecode(file.read()).split("\\0")))
    return _tracked[0]
sgate_detours.redirect_imports(sgate_detours.PathRedirector(*{!a}, tracked=_read_tracked))"""
_RECORD = "import sgate_recorder\nsgate_recorder.Recorder(_here, {!a}).start()"
_ASSIGNMENT = re.compile(
    r"((?:^|[;&|(]|\b(?:export|env|then|do) )[ \t]*(?:\w+=\S*[ \t]+)*PYTHONPATH=)"
    r"(?![\s;]|$|\"\"|''|\S*PYTHONPATH)",
    re.MULTILINE,
)


def write_hook(
    folder: Path, redirect_args: Sequence[object] | None, tracked: Iterable[str], own: Sequence[str] | None
) -> None:
    """Writes the hook into `folder`.

    With `redirect_args`, the first arguments of `PathRedirector`, it redirects imports. With `own`, the job's
    own folders, it records what programs load and read.
    """
    folder.mkdir(exist_ok=True)
    code = []
    if redirect_args:
        _copy("redirects.py", folder / "sgate_detours.py")
        (folder / "tracked").write_text("\0".join(tracked), "utf-8", "surrogateescape")
        code += _REDIRECT.format(tuple(redirect_args)).splitlines()
    if own:
        _copy("recorder.py", folder / "sgate_recorder.py")
        code += _RECORD.format(tuple(own)).splitlines()
    (folder / "sitecustomize.py").write_text(_SITECUSTOMIZE.format("\n        ".join(code)))


def in_front(hook: str, python_path: str | None) -> str:
    """PYTHONPATH with `hook` first. Any other hook, which may come along in an output, is dropped."""
    entries = python_path.split(":") if python_path else []
    others = [entry for entry in entries if f"/exchange/{PREFIX}" not in entry]
    return ":".join([hook, *others])


def kept_in_front(hook: str, script: str) -> str:
    """The script, with `hook` added to each `PYTHONPATH=...` that would drop it.

    A script with a here-document stays as it is, since that may be no shell code.
    """
    if "<<" in script or not re.fullmatch(r"[\w./+=@-]+", hook):
        return script
    return _ASSIGNMENT.sub(lambda match: f"{match[1]}{hook}:", script)


def _copy(name: str, target: Path) -> None:
    target.write_bytes(pkgutil.get_data(__package__, name) or b"")
