"""The kernels and functions in files that other compilers made."""

from pathlib import Path

from kernelctl.errors import ArgumentError
from kernelctl.report.foreign import elf, ptx, spirv
from kernelctl.report.foreign.records import Damaged, ForeignFile

_SNIFFED_BYTES = 1 << 16
_READERS = (
    ("ELF file", elf.is_elf, elf.read_elf),
    ("static library", elf.is_archive, elf.read_archive),
    ("SPIR-V module", spirv.is_spirv, spirv.read_spirv),
    ("PTX file", ptx.is_ptx, ptx.read_ptx),
)


def read_foreign(path: Path) -> ForeignFile:
    """Goes by the contents alone. Raises ArgumentError for a damaged or unknown file."""
    with path.open("rb") as stream:
        head = stream.read(_SNIFFED_BYTES)
        for kind, matches, read in _READERS:
            if matches(head):
                try:
                    return read(head + stream.read())
                except Damaged as damage:
                    raise ArgumentError(f"{path} is not a valid {kind}: {damage}") from None
    raise ArgumentError(
        f"{path} is not an ELF object or library, a cubin, PTX or SPIR-V"
        + ("" if head else ": it is empty"),
        hint="a kernel's source ends in .py or .toml, and a trace in .pftrace",
    )
