"""Importing a user's Python file, with its neighbours, afresh and apart from everything else.

The file becomes a module of a new, private package whose path is its folder. Each module of that
package has its own `__import__`, which looks among the neighbours first. So two folders can each
have a `helpers.py`, a neighbour never shadows what a library imports, and loading a file again
sees every edit. Nothing is read from or written to `__pycache__`.
"""

import builtins
import importlib
import importlib.util
import io
import itertools
import linecache
import os
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType
from typing import Any

from kernelctl.errors import CompileError, KernelError, Span
from kernelctl.frontend.source.text import refuse_stray_bytes, too_deep

# A kernel called copy.py or numpy.py must not hide these from its own imports.
_NEVER_NEIGHBOURS = sys.stdlib_module_names | {"kernelctl", "numpy"}
_numbers = itertools.count(1)


def import_file(path: str | os.PathLike[str]) -> ModuleType:
    """Run a Python file. Whatever goes wrong in it is a CompileError at the user's line."""
    path = os.path.abspath(path)
    package = _Package(os.path.dirname(os.path.realpath(path)))
    try:
        return package.run(path)
    except (Exception, SystemExit) as error:
        raise _compile_error(error, path, package) from error


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, package: "_Package") -> None:
        super().__init__(name, path)
        self._package = package

    def get_code(self, fullname: str) -> CodeType:
        linecache.cache.pop(self.path, None)
        self._package.files.add(self.path)
        data = self.get_data(self.path)
        try:
            text = importlib.util.decode_source(data)
        except (SyntaxError, UnicodeDecodeError):  # neither gives the line
            refuse_stray_bytes(self.path, data.decode("utf-8-sig", "surrogateescape"))
            raise
        # The front end reads helpers from here, since the file may change before the first call.
        self.imported_lines = io.StringIO(text).readlines()
        return self.source_to_code(data, self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._package.builtins
        super().exec_module(module)


class _Package:
    """Its modules are in `sys.modules`, and it in `sys.meta_path`, only during its own imports."""

    def __init__(self, folder: str) -> None:
        self.name = f"_kernelctl_file_{next(_numbers)}"
        self.folder = folder
        self.files: set[str] = set()
        self.builtins = {**vars(builtins), "__import__": self._import}
        root = ModuleSpec(self.name, None, is_package=True)
        root.submodule_search_locations = [folder]
        self._modules = {self.name: importlib.util.module_from_spec(root)}
        self._lock = threading.Lock()
        self._users = 0

    def run(self, path: str) -> ModuleType:
        name = f"{self.name}.{os.path.basename(path).removesuffix('.py').replace('.', '_')}"
        spec = importlib.util.spec_from_file_location(name, path, loader=_Loader(name, path, self))
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        with self._installed():
            sys.modules[name] = module
            spec.loader.exec_module(module)
        return module

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith(f"{self.name}."):
            return None
        spec = _find_afresh(name, path or [])
        if spec and spec.origin and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _Loader(name, spec.origin, self)
        return spec

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        top = name.partition(".")[0]
        if level == 0 and not self._is_neighbour(top):
            return builtins.__import__(name, globals, locals, fromlist, level)
        with self._installed():
            if level:
                return builtins.__import__(name, globals, locals, fromlist, level)
            found = builtins.__import__(f"{self.name}.{name}", globals, locals, fromlist)
            return found if fromlist else sys.modules[f"{self.name}.{top}"]

    def _is_neighbour(self, name: str) -> bool:
        spec = None if name in _NEVER_NEIGHBOURS else _find_afresh(name, [self.folder])
        if spec is None:
            return False
        # As in Python, a folder without __init__.py yields to an installed package.
        return spec.origin is not None or not _is_installed(name)

    @contextmanager
    def _installed(self) -> Iterator[None]:
        with self._lock:
            self._users += 1
            if self._users == 1:
                sys.modules.update(self._modules)
                sys.meta_path = [self, *sys.meta_path]
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    sys.meta_path = [finder for finder in sys.meta_path if finder is not self]
                    ours = [key for key in list(sys.modules) if key.partition(".")[0] == self.name]
                    self._modules = {key: sys.modules.pop(key) for key in ours}


def _find_afresh(name: str, folders: Sequence[str]) -> ModuleSpec | None:
    for folder in folders:
        if finder := sys.path_importer_cache.get(folder):
            finder.invalidate_caches()  # type: ignore[attr-defined]
        else:
            sys.path_importer_cache.pop(folder, None)
    return PathFinder.find_spec(name, folders)


def _is_installed(name: str) -> bool:
    if name in sys.modules:
        return getattr(sys.modules[name], "__file__", None) is not None
    spec = importlib.util.find_spec(name)
    return spec is not None and spec.origin is not None


def _compile_error(error: BaseException, path: str, package: _Package) -> CompileError:
    if isinstance(error, SyntaxError) and error.filename in package.files:
        end = error.end_offset if error.end_lineno == error.lineno else 0
        span = Span(error.filename, error.lineno or 1, max(error.offset or 1, 1), end or 0)
        return CompileError(error.msg, span, "the file must be valid Python")
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename in package.files]
    if not frames and isinstance(error, RecursionError | MemoryError):  # from Python's parser
        lines = linecache.getlines(path)
        longest = max(range(len(lines)), key=lambda index: len(lines[index]), default=0)
        return too_deep(Span(path, longest + 1))
    span = _span_of(frames[-1]) if frames else Span(path, 1)
    if isinstance(error, KernelError):
        return CompileError(error.message, error.span or span, error.hint)
    message = f"{type(error).__name__}: {error}".replace(f"{package.name}.", "")
    return CompileError(f"importing {os.path.basename(path)} failed: {message}", span)


def _span_of(frame: traceback.FrameSummary) -> Span:
    line = linecache.getline(frame.filename, frame.lineno or 1).encode()
    end = frame.end_colno if frame.end_lineno == frame.lineno else None
    # Python counts these columns in bytes.
    first, last = (len(line[: at or 0].decode(errors="ignore")) + 1 for at in (frame.colno, end))
    return Span(frame.filename, frame.lineno or 1, first, last)
