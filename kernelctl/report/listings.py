"""A kernel's source, its assembly beside the source's lines, and the assembly's instruction mix.

Text comes from the kernel's own records, never from a file, which may have changed or gone.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from kernelctl.ir.nodes import Body
from kernelctl.ir.records import DebugInformation
from kernelctl.ir.walk import walk

_STRING = r'"((?:[^"\\]|\\.)*)"'
_FILE = re.compile(rf"\s*\.file\s+(\d+)\s+{_STRING}(?:\s+{_STRING})?")
_LOCATION = re.compile(r"\s*\.loc\s+(\d+)\s+(\d+)")
_SECTION = re.compile(r'\s*\.(?:section\s+"?([^\s,"]+)|(text|data|bss)\b)')
_LONE_QUOTES = re.compile(r"""\s*(?:\w+\s*=\s*)?(?:'{3}|"{3})\s*$""")
_NOISE = re.compile(r"\s*\.cfi_|\.L(?:tmp|func_begin|func_end)\d+:|\s*\.(?:file|size)\b")
# In the order that they are shown. An instruction is of one kind: one that computes on an operand
# in memory counts as what it computes.
KINDS = (
    "vector_fma",
    "vector_arithmetic",
    "vector_divide",  # and square root
    "vector_memory",
    "gather_scatter",
    "shuffle",  # and blends, broadcasts and copies between vector registers
    "scalar_float",
    "scalar_memory",
    "integer",
    "branch",
    "call",
)

_INSTRUCTION = re.compile(r"^[ \t]+([a-z][\w.]*)(?:[ \t]+(.*))?$", re.MULTILINE)
_X86_WIDTHS = {"xmm": 128, "ymm": 256, "zmm": 512}
_X86_SHUFFLES = re.compile(
    r"shuf|perm|blend|broadcast|ins(ert|r)|extr|unpck|align|pack|mov|compress|expand|ps[lr]ldq"
)
_ARM_SHUFFLES = re.compile(r"(dup|ins|ext|tb[lx]|zip|uzp|trn|rev|[fsu]?mov|mvni|bsl|bi[ft])i?\d*$")
_ARM_VECTOR = re.compile(r"\b(?:[vz]\d+\.|q\d+\b)")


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


def instruction_mix(assembly: str) -> dict[str, Any]:
    """Static counts over the whole listing, which say nothing of how often each one runs."""
    is_arm = re.search(r"\b(?:[xw]\d+|xzr|wzr)(?:,|\])", _without_comments(assembly)) is not None
    classify = _classify_arm if is_arm else _classify_x86
    counts: Counter[str] = Counter()
    widest = 0
    for mnemonic, operands in _INSTRUCTION.findall(_without_comments(assembly)):
        kind, bits = classify(mnemonic, operands)
        if kind:
            counts[kind] += 1
            widest = max(widest, bits)
    mix = {"total": counts.total(), "kinds": {kind: counts[kind] for kind in KINDS if counts[kind]}}
    return {**mix, "vector_bits": widest} if widest else mix


def _without_comments(assembly: str) -> str:
    # On AArch64 a `#` with no space after it starts a number.
    return re.sub(r'(?://|#[ \t]|").*', "", assembly)


def _classify_x86(mnemonic: str, operands: str) -> tuple[str | None, int]:
    """The kind, and the bits of the vectors that it works on."""
    if mnemonic in ("lock", "rep", "notrack"):
        return _classify_x86(*operands.split(None, 1)) if len(operands.split()) > 1 else (None, 0)
    if mnemonic.startswith("call"):
        return "call", 0
    if mnemonic.startswith(("j", "ret")):
        return "branch", 0
    in_memory = "(" in operands or "[" in operands
    bits = max((_X86_WIDTHS[x] for x in re.findall(r"\b([xyz]mm)\d", operands)), default=0)
    if not bits:
        moves = (mnemonic.startswith("mov") and in_memory) or re.match("(push|pop)q?$", mnemonic)
        return "scalar_memory" if moves else "integer", 0
    name = mnemonic.removeprefix("v")
    if re.fullmatch(r"mov(s[sd]|[dq])", name):
        return "scalar_memory" if in_memory else "scalar_float", 0
    if re.fullmatch(r"(?!p|broadcast)\w*s[sd][lq]?|cvtt?s[sd]2\w+", name):
        return "scalar_float", 0
    if "gather" in name or "scatter" in name:
        return "gather_scatter", bits
    if in_memory and ("mov" in name or "broadcast" in name):
        return "vector_memory", bits
    if re.match("fn?m(add|sub)", name):
        return "vector_fma", bits
    if name.startswith(("div", "sqrt")):
        return "vector_divide", bits
    return "shuffle" if _X86_SHUFFLES.search(name) else "vector_arithmetic", bits


def _classify_arm(mnemonic: str, operands: str) -> tuple[str | None, int]:
    if mnemonic in ("bl", "blr"):
        return "call", 0
    if re.fullmatch(r"b|br|b\.\w+|[ct]bn?z|ret", mnemonic):
        return "branch", 0
    bits = 128 if _ARM_VECTOR.search(operands) else 0
    if mnemonic.startswith(("ld", "st", "cas", "swp")):
        return "vector_memory" if bits else "scalar_memory", bits
    if not bits:
        return "scalar_float" if re.search(r"\b[hsd]\d+\b", operands) else "integer", 0
    if mnemonic in ("fmla", "fmls"):
        return "vector_fma", bits
    if mnemonic in ("fdiv", "fsqrt"):
        return "vector_divide", bits
    return "shuffle" if _ARM_SHUFFLES.match(mnemonic) else "vector_arithmetic", bits
