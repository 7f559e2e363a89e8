"""Loading kernels from another copy of a project, with that copy's own modules."""

import os
import sys
import sysconfig
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

_ALWAYS_CURRENT = ("kernelctl", "__main__")
_INSTALLED = {"site-packages", "dist-packages"}  # each checkout may hold a virtual environment
_NO_PROJECT = (Path(sysconfig.get_path("stdlib")).resolve(), Path(__file__).resolve().parents[1])
_recordings: list[set[str]] = []


def project_roots(new: Path, old: Path) -> tuple[Path, Path]:
    """Where two paths to kernels part ways: for a/kernels and b/kernels, a and b."""
    new, old = (path.resolve() if path.is_dir() else path.resolve().parent for path in (new, old))
    while new.name and new.name == old.name:
        new, old = new.parent, old.parent
    return new, old


def is_project_file(path: Path) -> bool:
    """Whether it belongs to neither Python, nor kernelctl, nor an installed package."""
    return not (_INSTALLED & set(path.parts) or any(map(path.is_relative_to, _NO_PROJECT)))


@contextmanager
def imports_from(copy: Path, root: Path, complete: Collection[Path] = ()) -> Iterator[None]:
    """Make the modules under `root` import from `copy`, however they reach `sys.path`.

    Otherwise an old kernel would call today's helpers, and be compared with itself. If `complete`
    lists the copy's own files, a module that it lacks is not taken from `root` either.
    """
    finder = _CopyFinder(copy, root, complete)
    current_path = sys.path[:]
    names = [name for name, place in _module_places().items() if finder.twin(place)]
    current = {name: sys.modules.pop(name) for name in names}
    finder.displaced, others = set(current), set(sys.modules)
    sys.path[:] = [str(finder.twin(entry) or entry) for entry in current_path]
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
        for name, place in _module_places().items():
            path = Path(place)
            if name not in others and path.is_relative_to(copy) and not _INSTALLED & {*path.parts}:
                del sys.modules[name]
        sys.path[:] = current_path
        sys.modules.update(current)


class _CopyFinder:
    """Catches what `sys.path` does not show: editable installs, and entries that a file adds."""

    def __init__(self, copy: Path, root: Path, complete: Collection[Path]) -> None:
        self._copy, self._root, self._complete = copy, root, complete
        self.displaced: set[str] = set()  # the modules that today's side has imported

    def twin(self, place: str) -> Path | None:
        """What stands for a file or folder in the copy, unless both sides share it."""
        copy, root, path = self._copy, self._root, Path(os.path.realpath(place))
        is_in_copy = path.is_relative_to(copy) and copy.is_relative_to(root)
        if is_in_copy or not path.is_relative_to(root) or not is_project_file(path):
            return None
        twin = copy / path.relative_to(root)
        return twin if (self._complete or twin.exists()) and twin.resolve() != path else None

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] in _ALWAYS_CURRENT:
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec = next(filter(None, (x.find_spec(name, path, target) for x in later)), None)
        place = spec and _place_of(spec)
        twin = self.twin(place) if place else None
        if twin:
            if (start := twin / "__init__.py").is_file():  # its folder may have another name
                return spec_from_file_location(name, start)
            if old := PathFinder.find_spec(name, [str(twin.parent)]) or self._moved(name):
                return old
            message = f"the old side has no module {name!r}, and may not use today's {place}"
            raise ModuleNotFoundError(message, name=name)
        if name in self.displaced and not (spec and spec.origin):
            return self._moved(name) or spec
        return spec

    def _moved(self, name: str) -> ModuleSpec | None:
        """The copy's only top-level module of that name, as before a move into src/."""
        files = self._complete
        folders = {x.parent for x in files if x.name == f"{name}.py"}
        folders |= {x.parents[1] for x in files if x.parts[-2:] == (name, "__init__.py")}
        outermost = [str(self._copy / x) for x in folders if x / "__init__.py" not in files]
        return PathFinder.find_spec(name, outermost) if len(outermost) == 1 else None


@contextmanager
def recording_reads() -> Iterator[set[str]]:
    """Gathers the files that Python opens or runs meanwhile."""
    _install_audit_hook()
    _recordings.append(files := set[str]())
    try:
        yield files
    finally:
        _recordings.pop()


@cache
def _install_audit_hook() -> None:
    """Once, since a hook cannot be removed."""

    def record(event: str, details: tuple[Any, ...]) -> None:
        if _recordings and event in ("open", "exec"):
            # A module that comes from __pycache__ is run without being opened.
            file = getattr(details[0], "co_filename", details[0])
            if isinstance(file, str | bytes | os.PathLike):
                _recordings[-1].add(os.path.abspath(os.fsdecode(file)))

    sys.addaudithook(record)


def _place_of(spec: ModuleSpec) -> str | None:
    """The folder of a package, or the file of another module."""
    file = spec.origin if spec.has_location else None
    return next(iter(spec.submodule_search_locations or ()), file)


def _module_places() -> dict[str, str]:
    places = {}
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__spec__", None)
        if spec and name.partition(".")[0] not in _ALWAYS_CURRENT and (place := _place_of(spec)):
            places[name] = place
    return places
