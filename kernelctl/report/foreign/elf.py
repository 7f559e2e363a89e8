"""The functions of an ELF object, library or program, and of an archive of objects."""

import io
import re
from typing import Any

from kernelctl.report.foreign.cubin import read_cubin
from kernelctl.report.foreign.records import Damaged, ForeignFile, ForeignKernel, present

_ARCHIVE = b"!<arch>\n"
_MEMBER = re.compile(rb".{48}([0-9][0-9 ]{9})`\n", re.DOTALL)
_KINDS = {"ET_REL": "ELF object", "ET_DYN": "ELF library", "ET_EXEC": "ELF program"}
_ARCHITECTURES = {"EM_X86_64": "x86-64", "EM_386": "i386"}
# pyelftools calls GNU's indirect functions by the first number of their range.
_FUNCTION_TYPES = ("STT_FUNC", "STT_LOOS")


def is_elf(head: bytes) -> bool:
    return head.startswith(b"\x7fELF")


def is_archive(head: bytes) -> bool:
    return head.startswith(_ARCHIVE)


def read_elf(data: bytes) -> ForeignFile:
    header, sections, symbols = _parse(data)
    if header["e_machine"] == "EM_CUDA":
        return read_cubin(data, header, sections, symbols)
    machine = str(header["e_machine"])
    arch = _ARCHITECTURES.get(machine, machine.removeprefix("EM_").lower())
    functions = (
        ForeignKernel(name, arch, _resources(symbol))
        for name, symbol in symbols
        if symbol["st_info"]["type"] in _FUNCTION_TYPES and symbol["st_shndx"] != "SHN_UNDEF"
    )
    is_program = header["e_type"] == "ET_DYN" and ".interp" in sections and header["e_entry"]
    kind = _KINDS.get("ET_EXEC" if is_program else header["e_type"], "ELF file")
    return ForeignFile(kind, tuple(functions))


def read_archive(data: bytes) -> ForeignFile:
    functions: list[ForeignKernel] = []
    position = len(_ARCHIVE)
    while position < len(data):
        header = _MEMBER.match(data, position)
        if header is None or not header[1].strip().isdigit():
            raise Damaged(f"there is no member at byte {position}")
        end = header.end() + int(header[1])
        if end > len(data):
            raise Damaged("its last member is cut short")
        member = data[header.end() : end]
        if is_elf(member):
            functions += read_elf(member).kernels
        position = end + end % 2
    return ForeignFile("static library", tuple(functions))


def _resources(symbol: Any) -> dict[str, Any]:
    return present(
        code_bytes=symbol["st_size"] or None,  # zero means that the size is unknown
        binding=str(symbol["st_info"]["bind"]).removeprefix("STB_").lower(),
    )


def _parse(data: bytes) -> tuple[Any, dict[str, Any], list[tuple[str, Any]]]:
    """The file's header, its section headers by name, and its fullest table of symbols."""
    from elftools.elf.elffile import ELFFile

    try:
        file = ELFFile(io.BytesIO(data))
        if file["e_shoff"] + file.num_sections() * file["e_shentsize"] > len(data):
            raise Damaged("its table of sections lies past the end of the file")
        sections = list(file.iter_sections())
        for section in sections:
            stored = section["sh_type"] in ("SHT_PROGBITS", "SHT_SYMTAB", "SHT_STRTAB")
            if stored and section["sh_offset"] + section["sh_size"] > len(data):
                raise Damaged(f"its section {section.name!r} runs past the end of the file")
        tables: dict[str, Any] = {section["sh_type"]: section for section in sections}
        table = tables.get("SHT_SYMTAB", tables.get("SHT_DYNSYM"))
        symbols = [] if table is None else [(x.name, x.entry) for x in table.iter_symbols()]
    except Damaged:
        raise
    except Exception as error:  # on bad input pyelftools raises many kinds besides its own
        raise Damaged("its headers are cut short or damaged") from error
    return file.header, {section.name: section.header for section in sections}, symbols
