"""A project as it was at a git revision, in a scratch folder."""

import filecmp
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from kernelctl.bench.checkouts import imports_from, is_project_file, recording_reads
from kernelctl.bench.repositories import Repository, find_repository
from kernelctl.errors import ArgumentError, KernelError

_SOURCE_SUFFIXES = (".py", ".toml")
_LINKED_FROM_BYTES = 1 << 20  # data this large that both sides share is not copied


class UnsoundCopy(KernelError):
    """The old side is not what it was at its revision, so a comparison would mean nothing."""


class _Copy(NamedTuple):
    repository: Repository
    commit: str
    folder: Path
    paths: set[Path]  # the commit's files and folders


class Revision:
    """Fills `scratch`, an empty folder, with a copy of each repository that it is asked about."""

    def __init__(self, name: str, scratch: Path) -> None:
        if not name or name.startswith("-"):
            raise ArgumentError(f"git:{name} names no revision", hint="try git:HEAD or git:main")
        self.name = name
        self._scratch = scratch.resolve()
        self._copies: dict[Repository, _Copy] = {}
        self._shared: set[Path] = set()  # the untracked files and folders in the copies
        self._todays: set[Path] = set()  # the working trees' files that the revision differs in

    def locate(self, path: Path) -> Path | None:
        """The copy of a file or folder, or None if the revision has none."""
        copy, inner = self._place(path)
        return copy.folder / inner if inner in copy.paths else None

    def locate_moved(self, file: Path) -> Path | None:
        """The copy of a file that has since been moved to `file`."""
        copy, inner = self._place(file)
        origin = copy.repository.renamed_since(copy.commit).get(inner)
        return origin and copy.folder / origin

    def shows_as_new(self, file: Path) -> bool:
        """Whether git shows it as added or untracked, and not as changed, moved or ignored."""
        copy, inner = self._place(file)
        is_old = inner in copy.paths or self.locate_moved(file)
        return not is_old and copy.repository.would_commit(inner)

    def is_shared(self, file: Path) -> bool:
        """Whether a file of a copy is an untracked one of today's."""
        return not self._shared.isdisjoint((file, *file.parents))

    @contextmanager
    def loading(self, located: Path) -> Iterator[None]:
        """A context in which a located file finds the modules and the data of its own time."""
        copy = next(x for x in self._copies.values() if located.is_relative_to(x.folder))
        root, here = copy.repository.root, Path.cwd()
        if here.is_relative_to(root):
            here = copy.folder / here.relative_to(root)
            here.mkdir(parents=True, exist_ok=True)
        with imports_from(copy.folder, root, copy.paths), chdir(here), recording_reads() as files:
            yield
        read = self._todays.intersection(Path(os.path.realpath(file)) for file in files)
        if file := min(filter(is_project_file, read), default=None):
            raise UnsoundCopy(
                f"the kernels of git:{self.name} read today's {file}, which has changed since",
                hint="reach it by an import, or by a path relative to the kernel's file",
            )

    def disguise(self, text: str) -> str:
        """`text` with each copy's path spelt as git would: REVISION:PATH."""
        for copy in self._copies.values():
            text = text.replace(f"{copy.folder}{os.sep}", f"{self.name}:")
        return text

    def _place(self, path: Path) -> tuple[_Copy, Path]:
        """The copy of the repository that holds `path`, and the path within it."""
        path = path.resolve()
        repository = find_repository(path if path.is_dir() else path.parent)
        root = repository.root
        if repository not in self._copies:
            commit = repository.commit(self.name)
            folder = Path(tempfile.mkdtemp(dir=self._scratch), root.name)
            files = self._export(repository, commit, folder)
            paths = {*files, *(parent for file in files for parent in file.parents)}
            self._copies[repository] = _Copy(repository, commit, folder, paths)
            # A relative path may lead out of the repository, to data beside it.
            with suppress(PermissionError):
                for neighbour in set(root.parent.iterdir()) - {root} if root.name else ():
                    (folder.parent / neighbour.name).symlink_to(neighbour)
        return self._copies[repository], path.relative_to(root)

    def _export(self, repository: Repository, commit: str, folder: Path) -> list[Path]:
        """Fill `folder`, and give the commit's files."""
        root, tree = repository.root, repository.tree(commit)
        changed = repository.changed_since(commit)
        # Leaving out large files that have not changed spares a download of each from LFS.
        wanted = {x for x in tree.files if x in changed or _is_source(x) or _is_small(root / x)}
        folder.mkdir(parents=True, exist_ok=True)
        index = Path(tempfile.mkdtemp(dir=self._scratch), "index")
        repository.check_out(commit, sorted(wanted), folder, index)
        for path, recorded in tree.submodules.items():
            if (root / path / ".git").exists():
                submodule = find_repository((root / path).resolve())
                self._export(submodule, submodule.commit(recorded), folder / path)
        for path in set(tree.files) - wanted:
            _share(root / path, folder / path)
        new = {x for x in repository.unstaged() if _is_source(x) and is_project_file(root / x)}
        self._todays |= {root / path for path in changed | new if _differs(root, folder, path)}
        # Data serves both sides, and so does an ignored module, such as a generated _version.py.
        untracked, mixed = repository.untracked(), {x for path in new for x in path.parents}
        for path in untracked:
            if path in new or path.name == "__pycache__":
                continue
            if path in mixed:
                untracked += (path / name for name in os.listdir(root / path))
            elif not os.path.lexists(folder / path):
                _share(root / path, folder / path)
                self._shared.add(folder / path)
        return tree.files


def _is_source(path: Path) -> bool:
    return path.suffix.lower() in _SOURCE_SUFFIXES


def _differs(root: Path, folder: Path, path: Path) -> bool:
    """For a path that git suspects, which it does of any file that has been touched."""
    today, twin = root / path, folder / path
    return not (today.is_file() and twin.is_file() and filecmp.cmp(today, twin, shallow=False))


def _is_small(path: Path) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) < _LINKED_FROM_BYTES


def _share(today: Path, twin: Path) -> None:
    """Give the old side today's data, unless it has something of its own in that place."""
    if not os.access(today, os.R_OK) or os.path.lexists(twin):
        return
    if any(parent.is_symlink() or parent.is_file() for parent in twin.parents):
        return
    twin.parent.mkdir(parents=True, exist_ok=True)
    if _is_small(today):
        shutil.copy(today, twin)
    else:
        twin.symlink_to(today)
