"""NumPy's rules for which conversions `casting=` allows."""

from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import promote
from kernelctl.frontend.values import Static, Value
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import Type, casts_as_same_kind

SAFE, SAME_KIND, UNSAFE = map(Static, ("safe", "same_kind", "unsafe"))


def can_cast(context: Context, source: Type, target: Type, casting: Value) -> bool:
    if casting in (Static("no"), Static("equiv")):
        return source == target
    if casting == SAFE:
        return promote(context, map(ScalarType, (source, target))).element == target
    if casting not in (SAME_KIND, UNSAFE):
        message = "the casting must be 'no', 'equiv', 'safe', 'same_kind' or 'unsafe'"
        raise context.error(message, "write it as a literal string")
    return casting == UNSAFE or casts_as_same_kind(source, target)


def require_cast(context: Context, source: Type, target: Type, casting: Value) -> None:
    if not can_cast(context, source, target, casting):
        message = f"cannot cast {source} to {target} by the rule {casting.symbol!r}"  # type: ignore[union-attr]
        raise context.error(message, "convert with astype, or give casting='unsafe'")
