"""The code size and stack use of an object, read from its sections."""

import struct
from collections.abc import Iterator

_SECTION = struct.Struct("<IIQQQQIIQQ")

# Call frame instructions (DWARF 4, 7.23) by opcode: their LEB128 operands.
_SETS_BASE, _DEF_CFA_OFFSET = (0x0C, 0x0D), 0x0E
_OPERANDS = {0x00: 0, 0x05: 2, 0x06: 1, 0x0A: 0, 0x0B: 0, 0x11: 2, 0x0C: 2, 0x0D: 1, 0x0E: 1}
_ADVANCE_BYTES = {0x02: 1, 0x03: 2, 0x04: 4}
_STACK_POINTER = {"x86_64": 7, "aarch64": 31}


class _Unreadable(Exception):
    """The frame is not one that we know how to measure."""


def measure(code: bytes, entrypoint: str, architecture: str) -> dict[str, int]:
    """`stack_bytes` is the entry's frame plus the largest other, and is absent if unknown."""
    sections = dict(_sections(code))
    text = sections[".text"]
    resources = {"code_bytes": sum(len(x) for name, x in sections.items() if name[:5] == ".text")}
    try:
        frames = {
            start: _frame_bytes(program, text[start:], architecture)
            for start, program in _frame_programs(sections)
        }
        own = frames.pop(_symbol_offset(sections, entrypoint))
    except (_Unreadable, KeyError):
        return resources
    return resources | {"stack_bytes": own + max(frames.values(), default=0)}


def _sections(code: bytes) -> Iterator[tuple[str, bytes]]:
    table, count, names = struct.unpack_from("<Q12xHH", code, 0x28)
    headers = [_SECTION.unpack_from(code, table + index * _SECTION.size) for index in range(count)]
    for name, _, _, _, offset, size, *_ in headers:
        start = headers[names][4] + name
        yield code[start : code.index(0, start)].decode(), code[offset : offset + size]


def _symbol_offset(sections: dict[str, bytes], name: str) -> int:
    wanted = name.encode() + b"\0"
    symbols = struct.iter_unpack("<I4xQ8x", sections[".symtab"])
    return next(int(value) for at, value in symbols if sections[".strtab"].startswith(wanted, at))


def _frame_programs(sections: dict[str, bytes]) -> Iterator[tuple[int, bytes]]:
    """Where each function starts in .text, and its call frame instructions."""
    frames = sections[".eh_frame"]
    for place, start in struct.iter_unpack("<Q8xq", sections[".rela.eh_frame"]):
        # The relocated field follows a length and a link, and precedes a size and an empty list.
        (length,) = struct.unpack_from("<I", frames, place - 8)
        yield start, frames[place + 9 : place - 4 + length]


def _frame_bytes(program: bytes, function: bytes, architecture: str) -> int:
    """The unwind table follows the stack pointer only until a frame pointer takes over."""
    stream, position, deepest = iter(program), 0, 8 if architecture == "x86_64" else 0
    for opcode in stream:
        if opcode >> 6 == 1:
            position += opcode & 63
        elif opcode >> 6 == 2:
            _number(stream)
        elif opcode in _ADVANCE_BYTES:
            position += sum(next(stream) << 8 * index for index in range(_ADVANCE_BYTES[opcode]))
        elif opcode in _OPERANDS:
            operands = [_number(stream) for _ in range(_OPERANDS[opcode])]
            if opcode == _DEF_CFA_OFFSET:
                deepest = max(deepest, operands[0])
            elif opcode in _SETS_BASE and operands[0] != _STACK_POINTER[architecture]:
                rest = _x86_prologue if architecture == "x86_64" else _aarch64_prologue
                return deepest + rest(function[position:])
        elif opcode >> 6 != 3:
            raise _Unreadable
    return deepest


def _number(stream: Iterator[int]) -> int:
    value = shift = 0
    while (byte := next(stream)) & 0x80:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    return value | byte << shift


def _x86_prologue(code: bytes) -> int:
    """The most that pushes, `and rsp` and `sub rsp` can take."""
    taken = at = 0
    while True:
        prefixed = code[at] == 0x41
        if 0x50 <= code[at + prefixed] <= 0x57:
            taken, at = taken + 8, at + 1 + prefixed
        elif code[at] == 0x48 and code[at + 1] in (0x81, 0x83) and code[at + 2] in (0xE4, 0xEC):
            end = at + (4 if code[at + 1] == 0x83 else 7)
            amount = int.from_bytes(code[at + 3 : end], "little", signed=True)
            if code[at + 2] == 0xEC:
                return taken + amount
            taken, at = taken - amount - 8, end
        else:
            raise _Unreadable


def _aarch64_prologue(code: bytes) -> int:
    """The most that `sub` into a scratch register, and then `and sp`, can take."""
    taken = 0
    for (word,) in struct.iter_unpack("<I", code[:256]):
        destination = word & 31
        if word >> 23 == 0x1A2 and destination in (9, 31):
            taken += (word >> 10 & 0xFFF) << 12 * (word >> 22 & 1)
        elif word >> 22 == 0x249 and destination == 31:
            return int(taken + (1 << 64 - (word >> 16 & 63)))
    raise _Unreadable
