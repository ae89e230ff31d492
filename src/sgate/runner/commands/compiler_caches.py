"""Sets ccache and sccache up so that they hit, although each workspace has a new path.

These are defaults. A variable or a configuration file of the user's wins over each.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from sgate.protocol.caches import CachePlan
from sgate.protocol.spec import Spec
from sgate.runner.workspace.paths import Paths

_LAUNCHERS = [f"CMAKE_{language}_COMPILER_LAUNCHER" for language in ("C", "CXX", "CUDA", "HIP")]
_SYSTEM_CONFIGS = ("/etc/ccache.conf", "/usr/local/etc/ccache.conf")
_PORTS = range(20000, 32000)  # below those that the kernel hands out

Variables = Mapping[str, "str | None"]  # None is unset on purpose


class CompilerCaches:
    """The settings of ccache and sccache for one workspace's commands."""

    def __init__(self, spec: Spec, paths: Paths) -> None:
        self._paths = paths
        self._folders = {each.compiler_cache: paths.workspace / each.path for each in spec.work.caches}
        # Less than an archive may hold, so that the program trims its folder and that can still be saved.
        self._size = f"{max(1, (spec.caches or CachePlan('')).largest_bytes * 3 // 4 >> 20)}M"
        self._random = os.urandom(8).hex()
        self._sockets: set[str] = set()
        self._configs: dict[str, str] = {}  # the text of each file

    def variables(self, given: Variables, image: str | None) -> dict[str, str]:
        """The variables to add to those that a command is `given`."""
        defaults = {**self._ccache(given, image), **self._sccache(given, image)}
        return {name: value for name, value in defaults.items() if name not in given}

    def script_start(self, given: Variables) -> str:
        """Shell code, without a line's end, that makes CMake use the program whose folder the job caches.

        Only the shell knows whether that is installed, as in an image.
        """
        program = next((name for name in ("ccache", "sccache") if name in self._folders), None)
        is_chosen = any("cache" in (given.get(name) or "") for name in ("CC", "CXX"))
        if not program or is_chosen or any(name in given for name in _LAUNCHERS):
            return ""
        assignments = " ".join(f'{name}="${{{name}-{program}}}"' for name in _LAUNCHERS)
        is_free = "[[ ${CC-}${CXX-} != *cache* ]]"  # a `setup` may have chosen by now
        return f"if {is_free} && command -v {program} >/dev/null; then export {assignments}; fi; "

    def remove_sockets(self) -> None:
        """Call it once the commands have ended, and sccache's servers with them."""
        for path in self._sockets:
            with contextlib.suppress(OSError):
                os.unlink(path)

    def _ccache(self, given: Variables, image: str | None) -> dict[str, str]:
        folder, found = self._folders.get("ccache"), {}
        usual = None if image else _ccache_config(given)
        in_folder = folder and self._keys_in(f"{folder}/ccache.conf")
        own = in_folder or self._keys_in(usual)
        keys = own.union(*(() if image else map(self._keys_in, _SYSTEM_CONFIGS)))
        if folder and "CCACHE_DIR" not in given and "cache_dir" not in own:
            found["CCACHE_DIR"] = self._paths.seen(folder, image)
            if usual and own and not in_folder:  # CCACHE_DIR alone would hide the user's file
                found["CCACHE_CONFIGPATH"] = usual
            if "max_size" not in own:
                found["CCACHE_MAXSIZE"] = self._size
        if not image and "base_dir" not in keys:  # in a container the workspace always has the same path
            found["CCACHE_BASEDIR"] = str(self._paths.root)
        if not image and "hash_dir" not in keys and "CCACHE_HASHDIR" not in given:
            found["CCACHE_NOHASHDIR"] = "1"
        return found

    def _sccache(self, given: Variables, image: str | None) -> dict[str, str]:
        """SCCACHE_BASEDIRS is not among them: its hits keep another workspace's paths, as in `__FILE__`."""
        folder, found = self._folders.get("sccache"), {}
        if "SCCACHE_SERVER_PORT" not in given and "SCCACHE_SERVER_UDS" not in given:
            # A shared server would compile with the first job's settings and limits, and die with that job.
            name = hashlib.sha256(os.fsencode(f"{self._random} {image}")).hexdigest()[:16]
            found["SCCACHE_SERVER_UDS"] = f"/tmp/sgate-sccache-{name}"
            found["SCCACHE_SERVER_PORT"] = str(_PORTS[int(name, 16) % len(_PORTS)])  # for old versions
            self._sockets.add(found["SCCACHE_SERVER_UDS"])
        config = given.get("SCCACHE_CONF") or f"{_config_home(given)}/sccache/config"
        if not image and re.search(r"(?m)^\s*\[?cache\b", self._text_of(config)):
            return found  # any of the variables below would replace all that the file says of the disk
        if folder and "SCCACHE_DIR" not in given:
            found.update(SCCACHE_DIR=self._paths.seen(folder, image), SCCACHE_CACHE_SIZE=self._size)
        if not image:
            found["SCCACHE_DIRECT"] = "false"  # in that mode the path of each source file is part of the key
        return found

    def _keys_in(self, config: str | None) -> set[str]:
        return set(re.findall(r"(?m)^[ \t]*(\w+)[ \t]*=", self._text_of(config))) if config else set()

    def _text_of(self, path: str) -> str:
        if path not in self._configs:
            self._configs[path] = ""
            with contextlib.suppress(OSError, ValueError):
                self._configs[path] = Path(path).read_text(errors="replace") if os.path.isfile(path) else ""
        return self._configs[path]


def _ccache_config(given: Variables) -> str:
    """Where ccache looks for the user's configuration file."""
    if path := given.get("CCACHE_CONFIGPATH"):
        return path
    legacy = f"{given.get('HOME')}/.ccache"
    usual = legacy if os.path.isdir(legacy) else f"{_config_home(given)}/ccache"
    return f"{given.get('CCACHE_DIR') or usual}/ccache.conf"


def _config_home(given: Variables) -> str:
    return given.get("XDG_CONFIG_HOME") or f"{given.get('HOME')}/.config"
