"""Where a kernel's file stops being UTF-8."""

import re

from kernelctl.errors import CompileError, Span

_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


def refuse_stray_bytes(file: str, text: str) -> None:
    """`text` was decoded with errors="surrogateescape"."""
    if found := _ESCAPED_BYTE.search(text):
        lines = text[: found.end()].split("\n")
        message = f"the file is not UTF-8 text: it has the byte {ord(found[0]) & 0xFF:#x} here"
        raise CompileError(message, Span(file, len(lines), len(lines[-1])), "save it as UTF-8")
