"""Tells perf which kernel and source line each address of `debug` code belongs to."""

import io
import os
import warnings
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from elftools.elf.elffile import ELFFile

from kernelctl.errors import KernelWarning


def add_to_perf_map(code: bytes, entrypoint: str, address: int, name: str) -> None:
    """perf's map of JIT code has only names, so each run of one line is named for that line."""
    file: Any = ELFFile(io.BytesIO(code))
    (symbol,) = file.get_section_by_name(".symtab").get_symbol_by_name(entrypoint)
    text = address - symbol["st_value"]
    rows = (
        f"{text + start:x} {end - start:x} {' '.join(f'{name} {place}'.split())}\n"
        for start, end, place in _line_ranges(file)
    )
    path = f"/tmp/perf-{os.getpid()}.map"  # perf looks nowhere else
    try:
        with open(path, "a", encoding="utf-8", errors="replace", opener=_without_links) as output:
            output.writelines(rows)
    except OSError as error:
        warnings.warn(f"perf will not see the kernel {name!r}: {error}", KernelWarning, 2)


def _without_links(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)


def _line_ranges(file: Any) -> Iterator[tuple[int, int, str]]:
    dwarf = file.get_dwarf_info()
    for unit in dwarf.iter_CUs():
        program = dwarf.line_program_for_CU(unit)
        names = [os.path.basename(os.fsdecode(entry.name)) for entry in program["file_entry"]]
        states = [entry.state for entry in program.get_entries() if entry.state]
        for state, following in pairwise(states):
            if not state.end_sequence and following.address > state.address:
                place = f"{names[state.file - 1]}:{state.line}" if state.line else ""
                yield state.address, following.address, place
