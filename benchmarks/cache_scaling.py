"""How `cache ls`, a hit and a miss change between 1,000 entries and 10,000."""

import io
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from itertools import count

import harness
from harness import Target

import kernelctl
from kernelctl.cache.store import Cache
from kernelctl.cli import main as run_command
from kernelctl.runtime.options import configured

_SIZES = (1_000, 10_000)
_NEW_NAMES = (f"new_{number}" for number in count())


def fill(folder: str, entries: int) -> None:
    """One real entry, and copies of it under other names and ids."""
    with configured(cache_dir=folder):
        entry = kernelctl.load("saxpy").compile().entry
    cache = Cache(folder)
    for number in range(1, entries):
        identity = entry.identity._replace(body=str(number))
        cache.put(entry._replace(name=f"copy_{number}", identity=identity, id=identity.id))
    if cache.usage().evictions:
        sys.exit("the size cap is too small: unset KERNELCTL_CACHE_MAX_SIZE")


def list_entries(folder: str) -> None:
    with redirect_stdout(io.StringIO()):
        assert run_command(["cache", "ls", "--json", "--cache-dir", folder]) == 0


def hit(folder: str) -> None:
    with configured(cache_dir=folder):
        assert kernelctl.load("saxpy").compile().cached


def miss(folder: str) -> None:
    with configured(cache_dir=folder):
        assert not kernelctl.load("saxpy").with_settings(name=next(_NEW_NAMES)).compile().cached


# Each operation, with its limit on the ratio. "No longer" leaves a tenth for noise.
_OPERATIONS: dict[str, tuple[Callable[[str], None], float]] = {
    "ls": (list_entries, 12),
    "hit": (hit, 1.1),
    "miss": (miss, 1.5),
}


def main() -> int:
    options = harness.parse_options(__doc__, list(_OPERATIONS))
    targets, figures = [], {}
    table = harness.new_table("Operation", *(f"ms at {size:,}" for size in _SIZES))
    with harness.fair_environment(), tempfile.TemporaryDirectory() as root:
        folders = {str(size): f"{root}/{size}" for size in _SIZES}
        for size, folder in folders.items():
            fill(folder, int(size))
        for name in options.names:
            operation, limit = _OPERATIONS[name]
            calls = {size: partial(operation, folder) for size, folder in folders.items()}
            figures[name] = harness.fastest_calls(calls, options.schedule)
            small, large = figures[name].values()
            table.add_row(name, f"{small * 1e3:.2f}", f"{large * 1e3:.2f}")
            targets.append(Target(f"{name}, 10,000 entries over 1,000", large / small, limit, True))
    harness.show(table)
    return harness.conclude(targets, {"seconds": figures}, options.json)


if __name__ == "__main__":
    sys.exit(main())
