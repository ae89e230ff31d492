"""Records which modules a Python program loads, and which paths outside its workspace it looks at.

The runner copies this file into the job, where any Python from 3.6 may load it. A record is a letter, the
time of the path's last change if it was there, and the path, with tabs between them and a NUL after.
"""

import os
import sys

TYPE_CHECKING = False  # `typing` is slow to import
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

CODE, READ, LIST = "C", "R", "L"
MOST_RECORDS = 50000
_WRITING = os.O_WRONLY | os.O_TRUNC | os.O_APPEND


class Recorder:
    """Appends this process's records to a file in `folder`. Of the `own` folders, only code is recorded."""

    def __init__(self, folder: str, own: "Sequence[str]") -> None:
        self._file = f"{folder}/python-{os.getpid()}-{os.urandom(6).hex()}"
        self._own = tuple(f"{path}/" for path in (*own, folder, "/proc", "/sys"))
        self._seen: set[tuple[str, str]] = set()
        # Held here, out of reach of tests that mock the file system.
        self._open, self._write, self._close, self._stat = os.open, os.write, os.close, os.stat
        self._getcwd, self._fspath, self._encode = os.getcwd, os.fspath, os.fsencode
        self._for_appending = os.O_WRONLY | os.O_CREAT | os.O_APPEND

    def start(self) -> None:
        import atexit

        self.note(CODE, __file__)  # shows that this process is recorded
        atexit.register(self._note_modules)
        if hasattr(sys, "addaudithook"):
            sys.addaudithook(self._audit)
        for name in ("stat", "lstat", "access"):  # these raise no audit event
            original = getattr(os, name)
            spy = _Spy(original, self)
            for functions in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
                functions.update([spy] if original in functions else [])
            os.supports_effective_ids.update([spy] if original in os.supports_effective_ids else [])
            setattr(os, name, spy)

    def note(self, kind: str, path: "Any") -> None:
        try:
            path = self._fspath(path)
            path = path.decode("utf-8", "surrogateescape") if isinstance(path, bytes) else path
            path = path if path.startswith("/") else f"{self._getcwd()}/{path}"
            is_own = kind != CODE and path.startswith(self._own) and "/../" not in path
            if is_own or (kind, path) in self._seen or len(self._seen) > MOST_RECORDS:
                return
            self._seen.add((kind, path))
            try:
                changed = str(self._stat(path).st_ctime)
            except OSError:
                changed = ""
            file = self._open(self._file, self._for_appending, 0o600)
            try:
                self._write(file, self._encode(f"{kind}\t{changed}\t{path}\0"))
            finally:
                self._close(file)
        except Exception:  # the program must not notice
            return

    def _audit(self, event: str, details: "tuple[Any, ...]") -> None:
        if event == "open":
            flags = details[2] if isinstance(details[2], int) else 0
            # Without a mode it is `os.open`, whose relative paths may start at any folder.
            is_clear = details[1] is not None or not isinstance(details[0], str) or details[0][:1] == "/"
            if is_clear and (flags & os.O_EXCL or not flags & _WRITING):
                self.note(READ, details[0])
        elif event == "exec":
            name = getattr(details[0], "co_filename", "<")
            if not name.startswith("<"):
                self.note(CODE, name)
        elif event in ("os.listdir", "os.scandir"):
            if not isinstance(details[0], str) or details[0] not in sys.path_importer_cache:
                self.note(LIST, details[0])
        elif event in ("os.mkdir", "sqlite3.connect"):
            self.note(READ, details[0])
        elif event == "subprocess.Popen" and isinstance(details[0], str):
            self._note_program(details[0])

    def _note_program(self, name: str) -> None:
        """Records a program that is started. For a script, the loader's trace names only the interpreter."""
        for folder in [""] if "/" in name else os.get_exec_path():
            try:
                self._stat(os.path.join(folder, name))
            except (OSError, ValueError):
                continue
            self.note(CODE, os.path.join(folder, name))
            return

    def _note_modules(self) -> None:
        for module in list(sys.modules.values()):
            if type(module) is type(sys):  # a lazy one would load when asked
                self.note(CODE, vars(module).get("__file__"))


class _Spy:
    """Wraps a function of `os`, such as `stat`, and records the path that it is given.

    It is an object and no function, so that like the original it does not become a method in a class.
    """

    def __init__(self, original: "Any", recorder: Recorder) -> None:
        self.__wrapped__ = original
        self.__name__ = self.__qualname__ = original.__name__
        self.__module__ = "os"
        self._note = recorder.note

    def __call__(self, *arguments: "Any", **options: "Any") -> "Any":
        __tracebackhide__ = True
        if arguments and options.get("dir_fd") is None:
            self._note(READ, arguments[0])
        try:
            return self.__wrapped__(*arguments, **options)
        except BaseException as error:
            error.__traceback__ = None  # without this frame
            raise

    def __reduce__(self) -> str:
        return str(self.__name__)
