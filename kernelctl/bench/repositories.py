"""Asks git about a working tree, and checks files out elsewhere. Its index is only read."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from kernelctl.errors import ArgumentError

_SUBMODULE_MODE = "160000"
# Each of these would make a second index write into the repository, or run its programs.
_PLAIN_INDEX = (
    *("-c", "core.splitIndex=false"),
    *("-c", "core.sparseCheckout=false"),
    *("-c", "core.fsmonitor=false"),
    *("-c", f"core.hooksPath={os.devnull}"),
)


class NotInRepository(ArgumentError):
    """A folder that git knows nothing of."""


class Tree(NamedTuple):
    """A commit's paths, from the repository's root."""

    files: list[Path]
    submodules: dict[Path, str]  # the commit of each


class Repository(NamedTuple):
    root: Path
    git_dir: Path

    def commit(self, name: str) -> str:
        """The id of the commit that `name` stands for."""
        verify = ("rev-parse", "--verify", "--quiet")
        failure = f"{name!r} is not a revision of the repository {self.root}"
        # Apart, since in a name such as :/text the suffix would be part of the text.
        found = self._ask(*verify, name, failure=failure).strip()
        return self._ask(*verify, f"{found}^{{commit}}", failure=failure).strip()

    def tree(self, commit: str) -> Tree:
        tree = Tree([], {})
        for line in self._list("ls-tree", "-r", "-z", commit):
            details, _, name = line.partition("\t")
            mode, _, digest = details.split()
            if mode == _SUBMODULE_MODE:
                tree.submodules[Path(name)] = digest
            else:
                tree.files.append(Path(name))
        return tree

    def changed_since(self, commit: str) -> set[Path]:
        """The paths whose files in the working tree may differ from the commit's."""
        words = ("diff-index", "--name-only", "--ignore-submodules", "-z", commit, "--")
        return set(map(Path, self._list(*words)))

    def renamed_since(self, commit: str) -> dict[Path, Path]:
        """The old path of each file that git sees as moved, by today's."""
        words = ("diff-index", "-M", "--diff-filter=R", "--name-status", "-z", commit, "--")
        fields = self._list(*words)
        return {Path(new): Path(old) for old, new in zip(fields[1::3], fields[2::3], strict=True)}

    def untracked(self) -> list[Path]:
        """Ignored paths too. A folder with no tracked file stands for all that it holds."""
        return list(map(Path, self._list("ls-files", "--others", "--directory", "-z")))

    def unstaged(self) -> list[Path]:
        """Each file that is neither tracked nor ignored."""
        return list(map(Path, self._list("ls-files", "--others", "--exclude-standard", "-z")))

    def would_commit(self, path: Path) -> bool:
        """Whether a file is tracked, or else is neither ignored nor in another repository."""
        words = ("ls-files", "--cached", "--others", "--exclude-standard", "-z")
        return bool(self._list(*words, "--", f":(literal){path}"))

    def check_out(self, commit: str, paths: Iterable[Path], folder: Path, index: Path) -> None:
        """Write files into `folder` through the commit's own filters, by way of a new `index`."""
        environment = {**self._replace(root=folder)._environment(), "GIT_INDEX_FILE": str(index)}
        failure = f"cannot check out {commit[:12]} of the repository {self.root}"
        names = b"".join(os.fsencode(path) + b"\0" for path in paths)
        _git(folder, environment, failure, *_PLAIN_INDEX, "read-tree", commit)
        words = ("checkout-index", "-z", "--stdin")
        _git(folder, environment, failure, *_PLAIN_INDEX, *words, given=names)

    def _environment(self) -> dict[str, str]:
        own = {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.root)}
        return _neutral_environment() | own

    def _ask(self, *words: str, failure: str | None = None) -> str:
        failure = failure or f"cannot read the repository {self.root}"
        return _git(self.root, self._environment(), failure, *words)

    def _list(self, *words: str) -> list[str]:
        return self._ask(*words).split("\0")[:-1]


def find_repository(folder: Path) -> Repository:
    """The one that holds `folder`, whichever repository's hook started this process."""
    failure, hint = f"{folder} is not in a git repository", None
    searches = [(folder, _neutral_environment())]
    if "GIT_WORK_TREE" in os.environ:  # all that marks a working tree with no .git in it
        searches.append((Path.cwd(), dict(os.environ)))
    for start, environment in searches:
        try:
            root, git_dir = (
                Path(_git(start, environment, failure, "rev-parse", flag)[:-1]).resolve()
                for flag in ("--show-toplevel", "--absolute-git-dir")
            )
        except ArgumentError as error:
            hint = error.hint
            continue
        if folder.is_relative_to(root):
            return Repository(root, git_dir)
    raise NotInRepository(failure, hint=hint)


def _neutral_environment() -> dict[str, str]:
    """Without what git sets for a hook: GIT_DIR, for one, makes any folder look like the root."""
    local = _local_variables()
    return {name: value for name, value in os.environ.items() if name not in local}


@cache
def _local_variables() -> frozenset[str]:
    names = _git(Path(os.sep), os.environ, "git does not run", "rev-parse", "--local-env-vars")
    # Settings, such as safe.directory or a filter, hold for any repository.
    return frozenset(name for name in names.split() if not name.startswith("GIT_CONFIG"))


def _git(
    folder: Path, environment: Mapping[str, str], failure: str, *words: str, given: bytes = b""
) -> str:
    try:
        finished = subprocess.run(
            ["git", "-C", folder, *words], input=given, capture_output=True, env=environment
        )
    except FileNotFoundError:
        raise ArgumentError("git:REVISION needs git, which is not on PATH") from None
    if finished.returncode:
        reason = finished.stderr.decode(errors="replace").strip()
        hint = "a shallow clone may lack it; see `git fetch`"
        raise ArgumentError(failure, hint=f"git says: {reason}" if reason else hint)
    return os.fsdecode(finished.stdout)
