"""The instruction mix of x86-64 or AArch64 assembly, as LLVM prints it."""

import re
from collections import Counter
from typing import Any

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
