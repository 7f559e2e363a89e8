"""Loading kernels from another copy of a project, with that copy's own modules."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_ALWAYS_CURRENT = ("kernelctl", "__main__")
_INSTALLED = {"site-packages", "dist-packages"}  # each checkout may hold a virtual environment


def project_roots(new: Path, old: Path) -> tuple[Path, Path]:
    """Where two paths to kernels part ways: for a/kernels and b/kernels, a and b."""
    new, old = (path.resolve() if path.is_dir() else path.resolve().parent for path in (new, old))
    while new.name and new.name == old.name:
        new, old = new.parent, old.parent
    return new, old


@contextmanager
def imports_from(copy: Path, root: Path) -> Iterator[None]:
    """Make the modules under `root` import from `copy`, however they reach `sys.path`.

    Otherwise an old kernel would call today's helpers, and be compared with itself.
    """

    def in_copy(place: str) -> Path | None:
        path = Path(os.path.realpath(place))
        if copy == root or not path.is_relative_to(root) or _INSTALLED & set(path.parts):
            return None
        twin = copy / path.relative_to(root)
        return twin if twin.exists() and twin.resolve() != path else None

    current_path = sys.path[:]
    twins = {name: twin for name, place in _module_places().items() if (twin := in_copy(place))}
    current = {name: sys.modules.pop(name) for name in twins}
    others = set(sys.modules)
    sys.path[:] = [str(in_copy(entry) or entry) for entry in current_path]
    # An editable install may find its package with no entry in sys.path.
    sys.path += [str(twin.parent) for name, twin in twins.items() if "." not in name]
    try:
        yield
    finally:
        for name, place in _module_places().items():
            path = Path(place)
            if name not in others and path.is_relative_to(copy) and not _INSTALLED & {*path.parts}:
                del sys.modules[name]
        sys.path[:] = current_path
        sys.modules.update(current)


def _module_places() -> dict[str, str]:
    """The folder of each imported package, and the file of each other module."""
    places = {}
    for name, module in list(sys.modules.items()):
        spec = getattr(module, "__spec__", None)
        if spec and name.partition(".")[0] not in _ALWAYS_CURRENT:
            file = spec.origin if spec.has_location else None
            if place := next(iter(spec.submodule_search_locations or ()), file):
                places[name] = place
    return places
