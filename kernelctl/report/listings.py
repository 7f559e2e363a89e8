"""A kernel's source, and its assembly with source lines in place of `.loc` directives.

Text comes from the kernel's own records, never from a file, which may have changed or gone.
"""

import os
import re
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from kernelctl.ir.nodes import Body
from kernelctl.ir.records import DebugInformation
from kernelctl.ir.walk import walk

_STRING = r'"((?:[^"\\]|\\.)*)"'
_FILE = re.compile(rf"\s*\.file\s+(\d+)\s+{_STRING}(?:\s+{_STRING})?")
_LOCATION = re.compile(r"\s*\.loc\s+(\d+)\s+(\d+)")
_SECTION = re.compile(r'\s*\.(?:section\s+"?([^\s,"]+)|(text|data|bss)\b)')
_LONE_QUOTES = re.compile(r"""\s*(?:\w+\s*=\s*)?(?:'{3}|"{3})\s*$""")
_NOISE = re.compile(r"\s*\.cfi_|\.L(?:tmp|func_begin|func_end)\d+:|\s*\.(?:file|size)\b")


class SourceLine(NamedTuple):
    file: str
    line: int
    text: str


def source_lines(debug: DebugInformation, body: Body) -> list[SourceLine]:
    """The kernel's own lines, then those of its helpers that gave any code."""
    numbered = enumerate(debug.text.rstrip("\n").split("\n"), debug.first_line)
    own = [SourceLine(debug.span.file, number, text) for number, text in numbered]
    if debug.lang_tag == "toml":
        own = _code_of_toml(own, {statement.span.line for statement in walk(body)}) or own
    else:
        own = [line for line in own if line.line >= debug.span.line]  # not the decorator
    return own + [SourceLine(*place, text) for place, text in sorted(debug.helper_lines.items())]


def _code_of_toml(lines: list[SourceLine], used: set[int]) -> list[SourceLine]:
    """The strings that hold statements. The file's tables only repeat the rest of the page."""
    parts = [list(part) for _, part in groupby(lines, lambda x: bool(_LONE_QUOTES.match(x.text)))]
    code = (part for part in parts if any(line.line in used for line in part))
    return [line for part in code for line in part if not _LONE_QUOTES.match(line.text)]


def interleave(assembly: str, debug: DebugInformation) -> str:
    """Each change of source line becomes a comment. The line tables themselves are left out."""
    # AArch64 and PTX listings have `//` comments, and `#` there is not one.
    marker = "#" if re.search(r"%[re][a-ds][xpi]\b|\.intel_syntax|\tretq", assembly) else "//"
    files = _files(assembly, debug)
    shown: list[str] = []
    last = None
    for line in _outside_debug_sections(assembly):
        if location := _LOCATION.match(line):
            file, number = files.get(location[1], ""), int(location[2])
            text = debug.source_line(file, number).strip()
            if text and (file, number) != last:
                place = f"{os.path.basename(file)}:{number}"
                shown.append(f"{marker} {' '.join(place.splitlines())}  {text}")
                last = file, number
        elif not _NOISE.match(line):
            shown.append(line)
    return "\n".join(shown).strip("\n") + "\n"


def _outside_debug_sections(assembly: str) -> Iterator[str]:
    hidden = False
    for line in assembly.split("\n"):
        if section := _SECTION.match(line):
            hidden = (section[1] or "").startswith(".debug")
        if not hidden:
            yield line


def _files(assembly: str, debug: DebugInformation) -> dict[str, str]:
    """The recorded file that each `.file` number stands for."""
    recorded = {debug.span.file, *(file for file, _ in debug.helper_lines)}
    by_path = {os.path.abspath(file): file for file in sorted(recorded)}
    files = {}
    for match in filter(None, map(_FILE.match, assembly.split("\n"))):
        parts = [_unquote(part) for part in match.groups()[1:] if part]
        files[match[1]] = by_path.get(os.path.abspath(os.path.join("", *parts)), "")
    return files


def _unquote(text: str) -> str:
    """The assembler writes a byte outside ASCII as an octal escape."""
    return os.fsdecode(text.encode().decode("unicode_escape").encode("latin-1"))
