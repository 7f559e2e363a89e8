"""Type resolution for a ufunc: which of its loops a call takes, by NumPy's rules of casting."""

from collections.abc import Sequence
from typing import Any

from kernelctl.frontend.arrays.nests import Operand
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.builtins import element_type
from kernelctl.frontend.mapped.mapping import MappedCall
from kernelctl.frontend.scalars.mixed import promoted_type
from kernelctl.frontend.scalars.numbers import convert, joined
from kernelctl.frontend.values import NONE, Scalar, Static, Value
from kernelctl.ir.signature import ArrayType, ScalarType
from kernelctl.ir.types import F64, Type, casts_as_same_kind
from kernelctl.language.mapped import Loop, OperandTypeError, Ufunc

_CATEGORIES = {"bool": 0, "uint": 1, "int": 1, "float": 2, "complex": 3, "bfloat": 2}
_CASTINGS = ("no", "equiv", "safe", "same_kind", "unsafe")


def can_cast(source: ScalarType, to: Type, casting: str = "safe") -> bool:
    if casting == "unsafe" or source.element == to:
        return True
    if source.weak:
        return _CATEGORIES[source.element.kind] <= _CATEGORIES[to.kind]
    if casting == "same_kind":
        return casts_as_same_kind(source.element, to)
    is_safe = _CATEGORIES[source.element.kind] <= _CATEGORIES[to.kind]
    return casting == "safe" and is_safe and joined(source, ScalarType(to)) == ScalarType(to)


def type_of(operand: Operand) -> ScalarType:
    return promoted_type(operand) if isinstance(operand, Scalar) else ScalarType(operand.element)


def _name(types: Sequence[ScalarType | Type]) -> str:
    return ", ".join(map(str, types))


class UfuncCall(MappedCall):
    """A call whose loop has been chosen. `outputs` has None for a type that is yet to be found."""

    def __init__(
        self,
        context: Context,
        ufunc: Ufunc,
        given: Sequence[ScalarType],
        dtype: Value = NONE,
        casting: Value = NONE,
    ) -> None:
        super().__init__(context, ufunc)
        self.ufunc, self.given = ufunc, list(given)
        self.casting: Any = "same_kind" if casting == NONE else getattr(casting, "symbol", None)
        if not isinstance(casting, Static) or self.casting not in _CASTINGS:
            raise context.error(f"casting must be one of {', '.join(_CASTINGS)}", "write it out")
        wanted = None if dtype == NONE else element_type(context, dtype, F64)
        self.inputs: list[ScalarType]
        self.outputs: list[Type | None] = [wanted] * len(ufunc.outputs)
        if ufunc.loops is None:
            self._take_any_types(wanted)
        else:
            loop = self._choose(ufunc.loops, wanted)
            self.inputs = list(map(ScalarType, loop.inputs))
            self.outputs = list(loop.outputs) or self.outputs

    def _take_any_types(self, wanted: Type | None) -> None:
        """Python's numbers stay weak beside NumPy's, so that they do not widen the result."""
        has_strong = not all(type.weak for type in self.given)
        self.inputs = [ScalarType(x.element, x.weak and has_strong) for x in self.given]
        if wanted:
            self.inputs = [ScalarType(wanted)] * len(self.given)
        declaration, count = self.function.declaration, len(self.given)
        for k, parameter in enumerate(declaration.signature.parameters if declaration else ()):
            if isinstance(parameter.type, ArrayType) and k >= count:
                self.outputs[k - count] = parameter.type.element
            elif isinstance(parameter.type, ArrayType):
                self.inputs[k] = ScalarType(parameter.type.element)
        for source, to in zip(self.given, self.inputs, strict=True):
            self.require_cast(source, to.element, "an input", self.casting if wanted else "safe")

    def _choose(self, loops: Sequence[Loop], wanted: Type | None) -> Loop:
        """One that fits exactly, or else the first that loses nothing."""
        highest = max((_CATEGORIES[x.element.kind] for x in self.given if not x.weak), default=-1)
        types = self.given
        if any(_CATEGORIES[x.element.kind] > highest for x in types):
            types = [ScalarType(x.element) for x in types]
        exact = "no" if not any(x.weak for x in types) else "safe"
        for casting in (exact, "safe", *([self.casting] if wanted else ())):
            for loop in loops:
                pairs = zip(types, loop.inputs, strict=True)
                is_wanted = not wanted or set(loop.outputs) <= {wanted}
                if is_wanted and all(can_cast(*pair, casting) for pair in pairs):
                    return loop
        message = f"{self.name!r} has no signature for ({_name(self.given)})"
        hint = f"it takes {' or '.join(f'({_name(x.inputs)})' for x in loops)}"
        hint = hint if loops else "each of its signatures has a type that kernels lack"
        raise OperandTypeError(
            message + f" that gives {wanted}" * bool(wanted), self.context.span, hint
        )

    def require_cast(self, source: ScalarType, to: Type, role: str, casting: str = "") -> None:
        if not can_cast(source, to, casting := casting or self.casting):
            message = f"cannot cast {role} of {self.name!r} from {source} to {to} as {casting!r}"
            raise OperandTypeError(message, self.context.span, "convert it with astype")

    def as_input(self, number: int, value: Scalar) -> Scalar:
        type = self.inputs[number]
        if value.type == type and not value.cases:
            return value
        return Scalar(convert(self.context, value, type.element), type.weak)

    def elements(self, *numbers: Scalar, in_loop: bool = True) -> list[Scalar]:
        """The outputs for one number from each input."""
        result = self.call([self.as_input(*x) for x in enumerate(numbers)], in_loop=in_loop)
        pairs = zip(self.results(result, len(self.outputs)), self.outputs, strict=True)
        found = [self.as_output(*pair) for pair in pairs]
        self.settle([x.element for x in found])
        return found

    def settle(self, outputs: Sequence[Type]) -> None:
        self.outputs = list(outputs)
        decided = tuple(self.inputs), tuple(map(ScalarType, outputs))
        self.tell_reference(_name(self.given), decided)
