"""The functions that an exported library wraps around each kernel."""

import os
from itertools import combinations
from string import Formatter

from kernelctl.errors import Span
from kernelctl.ir.affine import Affine
from kernelctl.ir.definition import FAULT_VALUES, Argument, KernelDefinition, Site
from kernelctl.ir.signature import MAX_DIMENSION, ArrayType, ValueType
from kernelctl.passes.outcome import Outcome
from kernelctl.targets.cpu import abi
from kernelctl.targets.cpu.c_interface import BAD_DIMENSION, BAD_POINTER, OVERLAP, CInterface
from kernelctl.targets.cpu.native.layouts import WORD
from kernelctl.targets.cpu.native.writer import (
    Condition,
    Routine,
    Value,
    Word,
    choose,
    external,
    give,
    give_if,
    greatest,
    load,
    routine,
    scratch,
    store,
    string,
    when,
)
from kernelctl.targets.llvm.writer import storage_type

_FAULT_BYTES = (1 + FAULT_VALUES) * WORD
_MOST_BYTES = 1 << 60
_OTHER_CODES = {
    abi.OK: "no fault",
    abi.INTERRUPTED: "the kernel was interrupted",
    abi.TIMED_OUT: "the kernel ran past its time limit",
}


def _llvm_type(type: ValueType) -> str:
    is_address = isinstance(type, ArrayType) or type.element.is_complex
    return "ptr" if is_address else storage_type(type.element)


@routine
def _capped_product(size: Word, factor: Word) -> None:
    """For numbers that are not negative."""
    give_if(size > Word(str(_MOST_BYTES)) // greatest(factor, 1), _MOST_BYTES)
    give(size * factor)


class TypedKernel:
    """Its argument checks are further fault sites, numbered after the kernel's own."""

    def __init__(self, outcome: Outcome, entrypoint: str, interface: CInterface) -> None:
        self._definition: KernelDefinition = outcome.definition
        self._identical = {frozenset(pair) for pair in outcome.identical_pairs}
        self._entrypoint = entrypoint
        self._sites = list(outcome.definition.sites)
        info = outcome.definition.info
        types = [_llvm_type(argument.type) for argument in info.arguments]
        types += ["i64"] * len(info.dimensions) + ["ptr"] * (len(info.results) + 1)
        typed, packed, message = interface.symbols
        self.routines = [
            Routine(self._typed, typed, types, "i32", ""),
            Routine(self._packed, packed, ["ptr", "ptr"], "i32", ""),
            Routine(self._message, message, ["ptr", "ptr", "i64"], "i32", ""),
        ]

    def _packed(self, arguments: Word, fault: Word) -> None:
        give(external(self._entrypoint, arguments, fault, returns="i32", types=["ptr", "ptr"]))

    def _typed(self, *parameters: Word) -> None:
        info = self._definition.info
        *inputs, given_fault = parameters
        self._fault = choose(given_fault != 0, given_fault, scratch(_FAULT_BYTES))
        first_result = len(info.inputs)
        dimensions = zip(info.dimensions, inputs[len(info.arguments) :], strict=False)
        self._sizes = {dimension.name: size for dimension, size in dimensions}
        for name, size in self._sizes.items():
            message = f"dimension {name} must be from 0 to {MAX_DIMENSION}, not {{0}}"
            self._refuse_if(size.above(MAX_DIMENSION), BAD_DIMENSION, message, size)
        self._check_arrays(dict(zip(info.arguments, inputs, strict=False)))
        for argument, place in zip(info.arguments, inputs, strict=False):
            if argument.type.element.is_complex and not isinstance(argument.type, ArrayType):
                self._refuse_if(place == 0, BAD_POINTER, f"{argument.name!r} is NULL")
        for place in inputs[first_result:]:
            self._refuse_if(place == 0, BAD_POINTER, "the pointer for a result is NULL")
        arguments, values = (scratch(max(len(inputs), 1) * WORD) for _ in range(2))
        for slot, value in enumerate(inputs):
            if slot >= first_result or info.inputs[slot].type.kind == "pointer":
                arguments[slot] = value
            else:
                values[slot] = value
                arguments[slot] = values + slot * WORD
        self._packed(arguments, self._fault)

    def _refuse_if(self, bad: Condition, code: int, message: str, value: Value = 0) -> None:
        with when(bad):
            store(self._fault, code, "i32")
            store(self._fault + 4, len(self._sites), "i32")
            self._fault[1] = value
            give(code)
        self._sites.append(Site("value", message, self._definition.span))

    def _check_arrays(self, inputs: dict[Argument, Word]) -> None:
        arrays = [
            (argument, start, *self._measure(argument.name, argument.type, start))
            for argument, start in inputs.items()
            if isinstance(argument.type, ArrayType)
        ]
        used = [array for array in arrays if array[0].access != "unused"]
        for (one, start, shape, size), (other, start2, shape2, size2) in combinations(used, 2):
            if one.access == other.access == "read":
                continue
            clash = (start < start2 + size2) & (start2 < start + size) & (size > 0) & (size2 > 0)
            alike = one.type.element == other.type.element and len(shape) == len(shape2)
            if alike and frozenset([one.name, other.name]) in self._identical:
                differs = start != start2
                for extent, extent2 in zip(shape, shape2, strict=True):
                    differs |= extent != extent2
                clash &= differs
            message = f"arrays {one.name!r} and {other.name!r} overlap, and one is written"
            self._refuse_if(clash, OVERLAP, message)

    def _measure(self, name: str, type: ArrayType, start: Word) -> tuple[list[Word], Word]:
        """An array's shape and bytes, once they and its address have been checked."""
        shape, size = [], Word(str(type.element.size))
        for axis, declared in enumerate(type.shape):
            assert declared is not None
            shape.append(extent := self._evaluate(declared))
            message = f"axis {axis} of {name!r} ({type}) cannot have length {{0}}"
            self._refuse_if(extent.above(MAX_DIMENSION), BAD_DIMENSION, message, extent)
            size = _capped_product(size, extent)
        self._refuse_if(size >= _MOST_BYTES, BAD_DIMENSION, f"{name!r} cannot be that large")
        unusable = (size > 0) & ((start == 0) | ((start & type.element.part.size - 1) != 0))
        self._refuse_if(unusable, BAD_POINTER, f"{name!r} is NULL or not aligned for its type")
        return shape, size

    def _evaluate(self, extent: Affine) -> Word:
        total = Word(str(extent.constant))
        for name, factor in extent.terms.items():
            term = _capped_product(self._sizes[name], abs(factor))
            self._refuse_if(term >= _MOST_BYTES, BAD_DIMENSION, f"dimension {name} is too large")
            total = total + term if factor > 0 else total - term
        return total

    def _message(self, fault: Word, text: Word, size: Word) -> None:
        def say(format: str, *values: Word) -> None:
            give(external("snprintf", text, size, string(format), *values, returns="i32", fixed=3))

        code, number = load(fault, "i32"), load(fault + 4, "i32")
        for known, words in _OTHER_CODES.items():
            with when(code == known):
                say(words)
        for index, site in enumerate(self._sites):
            format, positions = _c_format(site)
            with when(number == index):
                say(format, *(fault[1 + position] for position in positions))
        say("not a fault of this kernel")


def _c_format(site: Site) -> tuple[str, list[int]]:
    """A site's message for printf, and which of the fault's values it takes."""
    format, positions = _place(site.span).replace("%", "%%"), list[int]()
    for literal, field, code, _ in Formatter().parse(site.message):
        format += literal.replace("%", "%%").replace("\0", " ")
        if code in ("f", "g"):  # a float's bits, which only the fault's values show
            format += f"<{'f32' if code == 'f' else 'f64'} in values[{field}]>"
        elif field is not None:
            positions.append(int(field) if field else len(positions))
            format += "%llu" if code == "u" or (site.unsigned and positions[-1] == 0) else "%lld"
    return format, positions


def _place(span: Span) -> str:
    """Without the folder, which would mean nothing where the library runs."""
    return f"{os.path.basename(span.file)}:{span.line}:{span.column}: " if span.line else ""
