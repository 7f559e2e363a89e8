"""Why a kernel that was compiled before had to be compiled again."""

from collections.abc import Iterator
from contextlib import suppress

from kernelctl.cache.entry import Summary, name_prefix, read_summary
from kernelctl.cache.eviction import stored_entries
from kernelctl.cache.folder import Folder
from kernelctl.cache.sealing import Damaged

_COMPARED_ENTRIES = 32
# Other settings leave the typed IR alone, so they cannot account for a change in it.
_SETTINGS_SEEN_BY_FRONT_END = ("name", "checked")


def explain_miss(folder: Folder, new: Summary) -> str | None:
    """What changed since the most similar older entry of that name, if there is one."""
    if (folder.path / new.file_name).exists():
        return "the cached entry was damaged"
    explanations = []
    for stored in stored_entries(folder, name_prefix(new.name))[:_COMPARED_ENTRIES]:
        with suppress(OSError, Damaged), folder.open(stored.name) as file:
            old = read_summary(file)
            if old.name == new.name and (changes := differences(old, new)):
                explanations.append(changes)
    fewest = min(explanations, key=len, default=[])
    return "; ".join(fewest) or None


def differences(old: Summary, new: Summary) -> list[str]:
    before, after = old.identity, new.identity
    changes = list(_source_differences(old, new)) if before.body != after.body else []
    changes += [
        f"setting {name} changed from {_shown(before.settings.get(name))} to {_shown(value)}"
        for name, value in after.settings.items()
        if before.settings.get(name) != value
    ]
    changes += _target_differences(old, new)
    if before.compiler != after.compiler:
        changes.append(f"the compiler changed from {before.compiler} to {after.compiler}")
    if not changes and before.position != after.position:
        changes.append("the source moved, and a debug build records its path and lines")
    return changes


def _source_differences(old: Summary, new: Summary) -> Iterator[str]:
    before, after = old.identity, new.identity
    changed = [
        name
        for name, value in new.dependencies.items()
        if old.dependencies.get(name, value) != value
    ]
    yield from (f"{name} changed" for name in changed)
    if before.signature != after.signature:
        yield "the arguments' types or layouts changed"
    explained = (
        changed
        or before.signature != after.signature
        or before.compiler != after.compiler
        or any(
            before.settings.get(key) != after.settings[key] for key in _SETTINGS_SEEN_BY_FRONT_END
        )
    )
    if not explained or old.source_fingerprint != new.source_fingerprint:
        yield "the kernel's source changed"


def _target_differences(old: Summary, new: Summary) -> list[str]:
    before, after = old.identity.target, new.identity.target
    keys = [key for key in before | after if before.get(key) != after.get(key)]
    changes = []
    if "LLVM" in keys and "LLVM" in before.keys() & after.keys():  # some targets use none
        keys.remove("LLVM")
        changes.append(f"LLVM changed from {before.get('LLVM')} to {after.get('LLVM')}")
    if keys and (old.target, old.arch) != (new.target, new.arch):
        changes.append(
            f"the target changed from {old.target} ({old.arch}) to {new.target} ({new.arch})"
        )
    elif keys:
        changes.append(f"the target's {', '.join(keys)} changed")
    return changes


def _shown(setting: str | None) -> str:
    return "automatic" if setting in (None, "null") else setting
