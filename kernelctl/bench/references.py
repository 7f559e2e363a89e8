"""What `--against` names: other kernels, the same ones at a revision, or a Python callable."""

import importlib.util
import os
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from kernelctl.bench.checkouts import imports_from, project_roots
from kernelctl.bench.repositories import NotInRepository
from kernelctl.bench.revisions import Revision
from kernelctl.errors import ArgumentError, KernelError, suggest
from kernelctl.runtime.kernel import Kernel
from kernelctl.runtime.loading import Loaded, load_all, locate


class PythonRival(NamedTuple):
    label: str
    function: Callable[..., Any]


Rival = Kernel | PythonRival


class Pairing(NamedTuple):
    rivals: dict[str, Rival]  # by the name of the kernel being measured
    only_old: list[str]
    failures: list[KernelError]  # files of the reference that did not load
    added: Collection[str] = ()  # kernels in files that git shows to be new
    disguise: Callable[[str], str] = str  # spells scratch paths in a way that the user knows
    is_history: bool = False  # so a rival that is broken is past mending


@contextmanager
def open_reference(
    reference: str, specs: Sequence[str], kernels: Sequence[Kernel]
) -> Iterator[Pairing]:
    """A rival for each of `kernels`, which `specs` named. They are usable until the block ends."""
    scheme, colon, rest = reference.partition(":")
    if colon and scheme == "py":
        with _python_callable(rest) as function:
            rival = PythonRival(reference, function)
            yield Pairing({kernel.name: rival for kernel in kernels}, [], [])
    elif colon and scheme == "git":
        with tempfile.TemporaryDirectory(prefix="kernelctl-") as scratch:
            yield _pair_with_revision(Revision(rest, Path(scratch)), specs, kernels)
    else:
        root, copy = project_roots(Path(kernels[0].source.path), locate(reference)[0])
        with imports_from(copy, root):
            old, failures = load_all(reference)
        if len(kernels) == len(old) == 1 and not os.path.isdir(reference):
            yield Pairing({kernels[0].name: old[0]}, [], failures)
        else:
            yield _pair(kernels, old, failures)


def require_distinct_names(kernels: Sequence[Kernel]) -> Mapping[str, Kernel]:
    named: dict[str, Kernel] = {}
    for kernel in kernels:
        first = named.setdefault(kernel.name, kernel)
        if first.source.span != kernel.source.span or first.settings != kernel.settings:
            raise ArgumentError(
                f"kernels pair by name, but two are called {kernel.name!r}: "
                f"in {first.source.path} and in {kernel.source.path}",
                hint="rename one, or compare them in separate runs",
            )
    return named


def _pair(kernels: Sequence[Kernel], old: list[Kernel], failures: list[KernelError]) -> Pairing:
    named = require_distinct_names(old)
    names = {kernel.name for kernel in kernels}
    rivals: dict[str, Rival] = {name: kernel for name, kernel in named.items() if name in names}
    return Pairing(rivals, [name for name in named if name not in names], failures)


def _pair_with_revision(
    revision: Revision, specs: Sequence[str], kernels: Sequence[Kernel]
) -> Pairing:
    old: list[Kernel] = []
    failures: list[KernelError] = []
    for spec in specs:
        try:
            path, name = locate(spec)
        except ArgumentError:
            continue  # reported with the kernels that are measured
        loaded = _load_old(revision, revision.locate(path), name)
        old += loaded.kernels
        failures += loaded.failures
    added = []
    paired = {kernel.name for kernel in old}
    for kernel in (kernel for kernel in kernels if kernel.name not in paired):
        file = Path(kernel.source.path)
        try:
            if revision.shows_as_new(file):
                added.append(kernel.name)
            moved = _load_old(revision, revision.locate_moved(file), kernel.name)
        except NotInRepository:
            continue
        old += moved.kernels
        failures += moved.failures
    pairing = _pair(kernels, old, failures)
    return pairing._replace(added=added, disguise=revision.disguise, is_history=True)


def _load_old(revision: Revision, copy: Path | None, name: str | None) -> Loaded:
    if copy is None:
        return Loaded([], [])
    with revision.loading(copy):
        try:
            kernels, failures = load_all(copy if name is None else f"{copy}:{name}")
        except ArgumentError:
            kernels, failures = [], []  # it had no such kernel then
    return Loaded([x for x in kernels if not revision.is_shared(Path(x.source.path))], failures)


@contextmanager
def _python_callable(spec: str) -> Iterator[Callable[..., Any]]:
    """Imports the file under its own name, as tools such as Numba's cache need."""
    file, _, name = spec.rpartition(":")
    if not file or not name:
        raise ArgumentError(f"py:{spec} names no function", hint="write py:FILE.py:FUNCTION")
    path = Path(os.path.abspath(file))
    module_name = path.stem if path.stem not in sys.modules else f"{path.stem}_reference"
    found = importlib.util.spec_from_file_location(module_name, path)
    if not (path.is_file() and found and found.loader):
        raise ArgumentError(f"there is no Python file {file}")
    module = sys.modules[module_name] = importlib.util.module_from_spec(found)
    sys.path.insert(0, str(path.parent))
    try:
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except (Exception, SystemExit) as error:
            message = f"importing {file} failed: {type(error).__name__}: {error}"
            raise ArgumentError(message) from error
        function = getattr(module, name, None)
        if not callable(function):
            known = [key for key, value in vars(module).items() if callable(value)]
            raise ArgumentError(f"{file} has no function {name!r}", hint=suggest(name, known))
        yield function
    finally:
        sys.path.remove(str(path.parent))
        sys.modules.pop(module_name, None)
