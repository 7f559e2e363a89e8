"""Cuts one entry point out of a SPIR-V module, as a module of its own.

A driver then reads only the code that runs. Older validation layers also count the shared memory
of every entry point against the limit for one.
"""

import struct
from collections.abc import Iterator

from kernelctl.targets.vulkan.grammar import HEADER_WORDS, Decoration, Op, StorageClass


def _instructions(words: tuple[int, ...]) -> Iterator[tuple[int, tuple[int, ...]]]:
    position = HEADER_WORDS
    while position < len(words):
        length, op = divmod(words[position], 1 << 16)
        yield op, words[position : position + length]
        position += length


def _name(entry: tuple[int, ...]) -> str:
    return struct.pack(f"<{len(entry) - 3}I", *entry[3:]).partition(b"\0")[0].decode()


def only_entry_point(code: bytes, name: str) -> bytes:
    """Relies on the emitter, which numbers all that is a function's own from that function's id."""
    words = struct.unpack(f"<{len(code) // 4}I", code)
    instructions = list(_instructions(words))
    starts = {_name(x): x[2] for op, x in instructions if op == Op.EntryPoint}
    if len(starts) == 1:
        return code
    start = starts[name]
    own = range(start, min((x for x in starts.values() if x > start), default=words[3]))
    foreign = {
        x[2]
        for op, x in instructions
        if op == Op.Variable and x[3] != StorageClass.Function and x[2] not in own
    }
    kept, skipping = list(words[:HEADER_WORDS]), False
    for op, x in instructions:
        if op in (Op.EntryPoint, Op.Function):
            wanted = x[2] == start
            skipping = op == Op.Function and not wanted
        elif op == Op.ExecutionMode or (op == Op.Decorate and x[2] == Decoration.NoContraction):
            wanted = x[1] in own
        elif op in (Op.Name, Op.Decorate):
            wanted = x[1] not in foreign
        else:
            wanted = op != Op.Variable or x[2] not in foreign
        if wanted and not skipping:
            kept += x
    return struct.pack(f"<{len(kept)}I", *kept)
