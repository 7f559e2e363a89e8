"""Files as they were at a git revision, copied out without touching the index or working tree."""

import os
import subprocess
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath

from kernelctl.bench.checkouts import imports_from
from kernelctl.errors import ArgumentError

_SOURCE_SUFFIXES = (".py", ".toml")
_LINK_MODE = b"120000"


class Revision:
    """Fills `scratch`, an empty folder, with a copy of each repository that it is asked about."""

    def __init__(self, name: str, scratch: Path) -> None:
        if not name or name.startswith("-"):
            raise ArgumentError(f"git:{name} names no revision", hint="try git:HEAD or git:main")
        self.name = name
        self._scratch = scratch
        self._copies: dict[Path, Path] = {}  # the copied repository, by a kernel's folder
        self._roots: dict[Path, Path] = {}  # the repository that each copy was made from

    def locate(self, path: Path) -> Path | None:
        """The copy of a file or folder, among its neighbours, or None if it did not exist."""
        path = path.resolve()
        folder = path if path.is_dir() else path.parent
        top = _git(folder, f"{folder} is not in a git repository", "rev-parse", "--show-toplevel")
        root = Path(os.fsdecode(top.removesuffix(b"\n"))).resolve()
        if folder not in self._copies:
            self._copies[folder] = self._scratch / str(len(self._copies))
            self._roots[self._copies[folder]] = root
            self._export(root, PurePosixPath(folder.relative_to(root)), self._copies[folder])
        copy = self._copies[folder] / path.relative_to(root)
        return copy if copy.exists() else None

    def imports_beside(self, located: Path) -> AbstractContextManager[None]:
        """A context in which to load what `locate` gave."""
        copy = next(copy for copy in self._roots if located.is_relative_to(copy))
        return imports_from(copy, self._roots[copy])

    def disguise(self, text: str) -> str:
        """`text` with each copy's path spelt as git would: REVISION:PATH."""
        for copy in self._copies.values():
            text = text.replace(f"{copy}{os.sep}", f"{self.name}:")
        return text

    def _export(self, root: Path, folder: PurePosixPath, destination: Path) -> None:
        """Everything under `folder`, and the sources and packages that it might import."""
        unknown = f"{self.name!r} is not a revision of the repository {root}"
        found = _git(root, unknown, "rev-parse", "--verify", "--quiet", self.name)
        entries = []
        listing = _git(root, unknown, "ls-tree", "-r", "-z", found.decode().strip())
        lines = (line.partition(b"\t") for line in listing.split(b"\0")[:-1])
        files = {PurePosixPath(os.fsdecode(name)): details for details, _, name in lines}
        # A package may read its own data files as it is imported.
        whole = {folder, *(path.parent for path in files if path.name == "__init__.py")}
        for path, details in files.items():
            mode, kind, digest = details.split()
            wanted = path.suffix in _SOURCE_SUFFIXES or not whole.isdisjoint(path.parents)
            if kind == b"blob" and wanted and ".." not in path.parts and not path.is_absolute():
                entries.append((mode == _LINK_MODE, destination / path, digest))
        # Links come last, so that nothing is written through one.
        entries.sort()
        requests = b"".join(digest + b"\n" for _, _, digest in entries)
        contents = _git(root, f"cannot read {self.name}", "cat-file", "--batch", given=requests)
        position = 0
        for is_link, target, _ in entries:
            start = contents.index(b"\n", position) + 1
            size = contents[position:start].split()[-1]
            if not size.isdigit():
                raise ArgumentError(f"the repository {root} lacks {target.name} at {self.name}")
            position = start + int(size) + 1
            target.parent.mkdir(parents=True, exist_ok=True)
            if is_link:
                target.symlink_to(os.fsdecode(contents[start : position - 1]))
            else:
                target.write_bytes(contents[start : position - 1])


def _git(folder: Path, failure: str, *words: str, given: bytes = b"") -> bytes:
    try:
        finished = subprocess.run(["git", "-C", folder, *words], input=given, capture_output=True)
    except FileNotFoundError:
        raise ArgumentError("git:REVISION needs git, which is not on PATH") from None
    if finished.returncode:
        reason = finished.stderr.decode(errors="replace").strip()
        hint = "a shallow clone may lack it; see `git fetch`"
        raise ArgumentError(failure, hint=f"git says: {reason}" if reason else hint)
    return finished.stdout
