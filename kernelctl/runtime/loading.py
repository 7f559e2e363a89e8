"""Finding kernels by what a user calls them: a file, file:name, a folder or a bundled name."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kernelctl.errors import ArgumentError, KernelError, suggest
from kernelctl.runtime.kernel import Kernel

_SUFFIXES = (".toml", ".py")
_PACKAGE = Path(__file__).resolve().parent.parent


class Loaded(NamedTuple):
    kernels: list[Kernel]
    failures: list[KernelError]  # one for each file that could not be loaded


def load(spec: str | os.PathLike[str]) -> Kernel:
    """The one kernel of "file.toml", "file.py", "file.py:name", or a bundled kernel's name."""
    kernels, failures = load_all(spec)
    if failures:
        raise failures[0]
    if len(kernels) > 1:
        names = [kernel.name for kernel in kernels]
        raise ArgumentError(
            f"{spec} has {len(kernels)} kernels: {', '.join(names)}",
            hint=f"choose one, as in {spec}:{names[0]}",
        )
    return kernels[0]


def load_all(spec: str | os.PathLike[str]) -> Loaded:
    """Every kernel that `spec` names, or an ArgumentError if it names none."""
    path, name = locate(os.fspath(spec))
    found: list[tuple[str, Kernel]] = []
    failures = []
    for file in _kernel_files(path) if path.is_dir() else [path]:
        try:
            found += _read_file(file, with_imported=name is not None)
        except KernelError as error:
            failures.append(error)
    if name is not None:
        chosen = [kernel for variable, kernel in found if variable == kernel.name == name]
        chosen = chosen or [kernel for variable, kernel in found if name in (variable, kernel.name)]
        if chosen or failures:
            return Loaded(list(dict.fromkeys(chosen)), [] if chosen else failures)
    if not found and not failures:
        raise ArgumentError(f"{path} has no kernel", hint="mark a function with @kernel")
    if name is not None:
        names = list(dict.fromkeys(kernel.name for _, kernel in found))
        hint = suggest(name, names) or f"its kernels are: {', '.join(names)}"
        raise ArgumentError(f"{path} has no kernel called {name!r}", hint=hint)
    return Loaded(list(dict.fromkeys(kernel for _, kernel in found)), failures)


def bundled_folder() -> Path:
    """Inside the package once installed, and beside it in a checkout."""
    installed = _PACKAGE / "kernels"
    return installed if installed.is_dir() else _PACKAGE.parent / "kernels"


def bundled_names() -> list[str]:
    return [path.stem for path in _kernel_files(bundled_folder())]


def _kernel_files(folder: Path) -> list[Path]:
    return [
        path
        for path in sorted(folder.glob("*"))
        if path.suffix.lower() in _SUFFIXES
        and not path.name.startswith((".", "__"))
        and path.name not in ("pyproject.toml", "setup.py", "conftest.py")
        and path.is_file()
    ]


def locate(spec: str) -> tuple[Path, str | None]:
    """The file or folder, and the name after its colon."""
    if os.path.exists(spec) and (spec.lower().endswith(_SUFFIXES) or _kernel_files(Path(spec))):
        return Path(spec), None
    for path in _kernel_files(bundled_folder()):
        if path.stem == spec:
            return path, None
    for position in reversed([at for at, character in enumerate(spec) if character == ":"]):
        if os.path.exists(spec[:position]):
            return locate(spec[:position])[0], spec[position + 1 :]
    if os.path.isdir(spec):
        raise ArgumentError(f"the folder {spec} has no .py or .toml file")
    if os.path.exists(spec):
        raise ArgumentError(f"{spec} is not a kernel's file, which ends in .py or .toml")
    raise _not_found(spec)


def _not_found(spec: str) -> ArgumentError:
    before_name = spec.rpartition(":")[0]
    file = before_name if before_name.lower().endswith(_SUFFIXES) else spec
    folder = os.path.dirname(file)
    beside: Sequence[Path] = _kernel_files(Path(folder)) if os.path.isdir(folder or ".") else []
    hint = suggest(file, [*(os.path.join(folder, path.name) for path in beside), *bundled_names()])
    if folder or file.lower().endswith(_SUFFIXES):
        return ArgumentError(f"there is no file {file}", hint=hint)
    hint = hint or f"the bundled kernels are: {', '.join(bundled_names())}"
    return ArgumentError(f"{spec!r} is neither a file nor a bundled kernel", hint=hint)


def _read_file(path: Path, with_imported: bool) -> list[tuple[str, Kernel]]:
    """A file's kernels, each with a variable that holds it."""
    if not os.access(path, os.R_OK):
        raise ArgumentError(f"cannot read {path}: permission denied")
    if path.suffix.lower() == ".toml":
        from kernelctl.frontend.source.sources import source_from_toml

        kernel = Kernel(source_from_toml(os.path.abspath(path)))
        return [(kernel.name, kernel)]
    from kernelctl.runtime.modules import import_file

    namespace = vars(import_file(path))
    return [
        (variable, value if isinstance(value, Kernel) else value.kernel)
        for variable, value in namespace.items()
        if _has_kernel(value) and (with_imported or not _is_imported(value, namespace))
    ]


def _has_kernel(value: object) -> bool:
    """Whether it is a kernel or a ufunc."""
    is_ufunc = type(value).__module__ == "kernelctl.runtime.ufunc"
    return isinstance(value, Kernel) or is_ufunc


def _is_imported(kernel: object, namespace: dict[str, object]) -> bool:
    """Whether it is a global of the other module that defines it, as opposed to being made here."""
    home = getattr(getattr(kernel, "__wrapped__", None), "__globals__", namespace)
    return home is not namespace and any(value is kernel for value in home.values())
