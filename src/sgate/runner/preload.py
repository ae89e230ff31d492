"""The entry point of an installed runner.pyz, for the Python that it was compiled for.

It imports the runner from one read. Python's own importer opens the zip file twice for each module, and that
file is on the shared disk.
"""

from __future__ import annotations

import marshal
import sys
from importlib.machinery import ModuleSpec

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any


class _Importer:
    """Finds and loads the modules in the archive's member `bytecode`."""

    def __init__(self, archive: Any) -> None:
        self._archive = archive
        self._code: dict[str, bytes] = marshal.loads(archive.get_data("bytecode"))  # by the source's path
        self.get_data = archive.get_data

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if not (path := self._path_of(name)):
            return None
        spec = ModuleSpec(name, self, origin=f"{self._archive.archive}/{path}", is_package="__init__" in path)  # type: ignore[arg-type]
        spec.has_location = True
        return spec

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(marshal.loads(self._code[self._path_of(module.__name__)]), vars(module))

    def get_source(self, name: str) -> str:
        return str(self.get_data(self._path_of(name)).decode())

    def _path_of(self, name: str) -> str:
        stem = name.replace(".", "/")
        return next((path for path in (f"{stem}.py", f"{stem}/__init__.py") if path in self._code), "")


if __name__ == "__main__":
    sys.meta_path.insert(0, _Importer(sys.modules[__name__].__loader__))
    del sys.path[0]  # the archive, in which every other import would look first

    from sgate.runner.main import main

    main()
