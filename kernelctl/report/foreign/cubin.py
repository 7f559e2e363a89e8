"""The kernels of a cubin.

NVIDIA does not document the layout. What is read here was matched against `ptxas -v`, so a record
that is unknown, or of an unexpected size, is an absent fact and not an error.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import Any

from kernelctl.report.foreign.records import Damaged, ForeignFile, ForeignKernel, present

_HAS_PAYLOAD = 4
_LAUNCH_BOUNDS, _PARAMETER_BYTES, _BARRIERS = 0x05, 0x19, 0x4C
_REGISTERS, _STACK = 0x2F, 0x12
_ARCH_SPECIFIC = 0x09  # in .nv.compat: the `a` of sm_90a
# The shift that gives a parameter's size. The second record serves lists of over 4 KiB.
_PARAMETERS = {0x17: 18, 0x45: 0}
_OTHER_OFFSET, _ENTRY_FLAG = 5, 0x10
_RESERVED_SHARED_BYTES = 1024  # in the section's size from sm_90 on

Records = dict[int, list[bytes]]


def read_cubin(
    data: bytes, header: Any, sections: Mapping[str, Any], symbols: Sequence[tuple[str, Any]]
) -> ForeignFile:
    def records(name: str) -> Records:
        return _read_records(data, name, sections[name]) if name in sections else {}

    flags = header["e_flags"]
    version = (flags >> 8 if header["e_ident"]["EI_ABIVERSION"] >= 8 else flags) & 0xFF
    arch = f"sm_{version}{'a' if _number(records('.nv.compat'), _ARCH_SPECIFIC) else ''}"
    common = records(".nv.info")
    registers = dict(_unpack(common, _REGISTERS, "<II"))
    stack = {index: size for index, size in _unpack(common, _STACK, "<Ii") if size >= 0}
    kernels = []
    for index, (name, symbol) in enumerate(symbols):
        if symbol["st_info"]["type"] != "STT_FUNC" or not _is_entry(data, sections, index):
            continue
        own = records(f".nv.info.{name}")
        shared = sections.get(f".nv.shared.{name}", {"sh_size": 0})["sh_size"]
        shared = max(0, shared - _RESERVED_SHARED_BYTES) if version >= 90 else shared
        bounds = _unpack(own, _LAUNCH_BOUNDS, "<III")
        resources = present(
            registers=registers.get(index),
            shared_bytes=shared if header["e_type"] == "ET_EXEC" else None,  # settled by linking
            stack_bytes=stack.get(index),
            code_bytes=symbol["st_size"],
            parameter_bytes=_number(own, _PARAMETER_BYTES),
            barriers=_number(own, _BARRIERS),
            max_threads=list(bounds[0]) if bounds else None,
        )
        kernels.append(ForeignKernel(name, arch, resources, _parameters(own)))
    return ForeignFile("cubin", tuple(kernels))


def _is_entry(data: bytes, sections: Mapping[str, Any], index: int) -> bool:
    """Reads st_other itself, since pyelftools drops the bit that marks a kernel."""
    table = sections.get(".symtab")
    if table is None:
        raise Damaged("it has no section '.symtab'")
    position = table["sh_offset"] + index * table["sh_entsize"] + _OTHER_OFFSET
    return bool(int.from_bytes(data[position : position + 1]) & _ENTRY_FLAG)


def _read_records(data: bytes, name: str, section: Any) -> Records:
    """Each is a format, an attribute, and a u16 that is a value or the length of a payload."""
    position, end = section["sh_offset"], section["sh_offset"] + section["sh_size"]
    if end > len(data):
        raise Damaged(f"its section {name!r} runs past the end of the file")
    records: Records = {}
    while position + 4 <= end:
        format, attribute, length = struct.unpack_from("<BBH", data, position)
        first = position + (4 if format == _HAS_PAYLOAD else 2)
        position += 4 + (length if format == _HAS_PAYLOAD else 0)
        if position <= end:
            records.setdefault(attribute, []).append(data[first:position])
    return records


def _unpack(records: Records, attribute: int, layout: str) -> list[Any]:
    size = struct.calcsize(layout)
    return [struct.unpack(layout, x) for x in records.get(attribute, ()) if len(x) == size]


def _number(records: Records, attribute: int) -> int | None:
    return next((value for (value,) in _unpack(records, attribute, "<H")), None)


def _parameters(records: Records) -> tuple[dict[str, int], ...]:
    found = sorted(
        (ordinal, offset, size >> shift & 0xFFFF)
        for attribute, shift in _PARAMETERS.items()
        for _, ordinal, offset, size in _unpack(records, attribute, "<IHHI")
    )
    return tuple({"offset": offset, "bytes": size} for _, offset, size in found)
