"""Functions that are mapped over arrays: what `vectorize`, `guvectorize` and `stencil` declare.

Each is a record that an object keeps as its attribute `mapped`. A snapshot holds a copy of it whose
`function` is parsed, and the front end applies that to a call's operands.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from kernelctl.errors import ArgumentError, CompileError
from kernelctl.ir.types import ELEMENT_TYPES, NUMPY_TYPES, SCALAR_TYPES, Type
from kernelctl.language.source import Mapped

Core = tuple[str | int, ...]  # the core dimensions of one operand: names, or fixed extents

_TYPES = {
    name: element
    for element in ELEMENT_TYPES
    for name in (element.numpy_name, *element.format.numpy_aliases.split())
}
_TYPES |= {"boolean": _TYPES["bool"], "float_": _TYPES["float32"]}
# Text counts bytes, as NumPy and Numba do: "i8" has 64 bits.
_TYPES |= {f"{element.kind[0]}{element.size}": element for element in NUMPY_TYPES}
_TYPES |= {str(x): x for x in SCALAR_TYPES if x.is_float}
_TYPES |= {str(x): x for x in ELEMENT_TYPES if x.is_complex}
_TYPES |= {str(x): x for x in SCALAR_TYPES if x.is_integer and x.bits > 8}
_TYPES |= {
    "int": _TYPES["int64"],
    "float": _TYPES["float64"],
    "complex": _TYPES["complex128"],
    "b8": _TYPES["bool"],
}
_LACKING = re.compile(r"datetime|timedelta|pyobject")
_SIGNATURE_HINT = 'write "float32(float32, int64)", or "void(float32[:], float32[:])" with a layout'


class OperandTypeError(CompileError, TypeError):
    """Operands whose types do not suit a ufunc, which is a TypeError in NumPy."""


class OperandShapeError(CompileError, ValueError):
    """Operands whose ranks or axes do not suit a ufunc, which is a ValueError in NumPy."""


class Loop(NamedTuple):
    """One signature of a ufunc. Without `outputs`, they follow from the function."""

    inputs: tuple[Type, ...]
    outputs: tuple[Type, ...] = ()


@dataclass(frozen=True, eq=False)
class Ufunc(Mapped):
    name: str
    function: Any
    inputs: tuple[Core, ...]
    outputs: tuple[Core, ...]
    layout: str | None = None  # None for one that is applied to each element
    fills_outputs: bool = False  # its last parameters are the outputs; otherwise it returns them
    loops: tuple[Loop, ...] | None = None  # None takes any types
    boxed: frozenset[int] = frozenset()  # inputs "()" that it takes as arrays of one element
    identity: bool | int | float | None = None
    is_reorderable: bool = False

    @property
    def attributes(self) -> dict[str, Any]:
        nin, nout = len(self.inputs), len(self.outputs)
        return {"nin": nin, "nout": nout, "nargs": nin + nout, "identity": self.identity}


@dataclass(frozen=True, eq=False)
class Stencil(Mapped):
    name: str
    function: Any
    neighborhood: tuple[tuple[int, int], ...] | None = None
    cval: bool | int | float | None = None  # None is 0, and leaves the border of an `out` alone
    standard_indexing: tuple[str, ...] = ()


def parse_layout(layout: Any) -> tuple[tuple[Core, ...], tuple[Core, ...]]:
    """The core dimensions of the inputs and of the outputs, from text such as "(m,n),(n)->(m)"."""
    dimension = r"(?:[^\W\d]\w*|[0-9]+)"
    core = rf"\((?:{dimension}(?:,{dimension})*,?)?\)"
    text = "".join(layout.split()) if isinstance(layout, str) else ""
    if not re.fullmatch(rf"{core}(?:,{core})*(?:->(?:{core}(?:,{core})*)?)?", text):
        hint = 'write one like "(m,n),(n)->(m)", with () for a number'
        raise ArgumentError(f"{layout!r} is not a layout", hint=hint)

    def cores(side: str) -> tuple[Core, ...]:
        names = (re.findall(r"\w+", inside) for inside in re.findall(r"\((.*?)\)", side))
        return tuple(tuple(int(x) if x.isdecimal() else x for x in each) for each in names)

    inputs, _, outputs = text.partition("->")
    return cores(inputs), cores(outputs)


class Written(NamedTuple):
    """One parameter or result of a signature."""

    element: Type | None  # None for a type that kernels lack
    rank: int = 0


def parse_signature(signature: Any) -> tuple[list[Written], list[Written]]:
    """The parameters and results of text, a tuple of types, or a signature of Numba's."""
    if hasattr(signature, "args") and hasattr(signature, "return_type"):
        return [*map(_written, signature.args)], _results(str(signature.return_type))
    if isinstance(signature, tuple | list):
        return [*map(_written, signature)], []
    if not isinstance(signature, str):
        return [_written(signature)], []
    if found := re.fullmatch(r"\s*(\w*|\(.*?\))\s*\((.*)\)\s*", signature):
        return [*map(_written, _items(found[2]))], _results(found[1])
    return [*map(_written, _items(signature))], []


def _items(text: str) -> Iterable[str]:
    return re.findall(r"[^,\[\s][^,\[]*(?:\[.*?\])?", text)


def _results(text: str) -> list[Written]:
    return [] if text.lower() in ("void", "none") else [*map(_written, _items(text.strip("()")))]


def _written(type: Any) -> Written:
    if isinstance(element := getattr(type, "element", None), Type):  # such as f32 or f32[m, n]
        return Written(element, len(getattr(type, "extents", ())))
    text = getattr(type, "__name__", None) or str(type)
    if found := re.fullmatch(r".*array\((.*?), (\d+)d,.*", text):
        name, rank = found[1], int(found[2])
    else:
        name, bracket, axes = text.partition("[")
        name, rank = name.strip().rpartition(".")[2], axes.count(",") + len(bracket)
    if name not in _TYPES and not _LACKING.match(name):
        raise ArgumentError(f"{text!r} is not a type for a signature", hint=_SIGNATURE_HINT)
    return Written(_TYPES.get(name), rank)


def declare_ufunc(
    name: str,
    function: Any,
    arity: int,
    signatures: Iterable[Any] | None,
    layout: str | None = None,
    identity: Any = None,
    nout: int = 1,
) -> Ufunc:
    """`arity` counts the function's parameters. An ArgumentError says what does not fit it."""
    inputs, outputs = (((),) * arity, ((),) * nout) if layout is None else parse_layout(layout)
    cores, fills = inputs + outputs, arity > len(inputs)
    if arity not in (len(inputs), len(cores)) or not arity:
        wanted = f"the layout {layout!r} has {len(cores)} operands" if layout else "needs one"
        raise ArgumentError(f"{name} has {arity} parameters, but {wanted}")
    loops, boxed = [], set[int]()
    for signature in signatures or ():
        parameters, results = parse_signature(signature)
        written = parameters if fills else parameters + results
        is_ranked = all(
            x.rank in (len(core), len(core) or bool(layout))
            for x, core in zip(written, cores, strict=False)
        )
        if len(parameters) != arity or len(written) not in (arity, len(cores)) or not is_ranked:
            wanted = (
                f"the layout {layout!r}" if layout else f"{name}, a function of {arity} numbers"
            )
            message = f"the signature {signature!r} does not fit {wanted}"
            raise ArgumentError(message, hint=_SIGNATURE_HINT)
        boxed |= {k for k, core in enumerate(inputs) if parameters[k].rank > len(core)}
        if len(elements := [x.element for x in written if x.element]) == len(written):
            loops.append(Loop(tuple(elements[: len(inputs)]), tuple(elements[len(inputs) :])))
    number = None if identity in (None, "reorderable") else plain_number(identity, "identity")
    text = layout and "".join(layout.split())
    typed = tuple(loops) if signatures else None
    is_reorderable = identity is not None
    return Ufunc(
        name,
        function,
        inputs,
        outputs,
        text,
        fills,
        typed,
        frozenset(boxed),
        number,
        is_reorderable,
    )


def declare_stencil(
    name: str,
    function: Any,
    parameters: tuple[str, ...],
    neighborhood: Any = None,
    cval: Any = None,
    standard_indexing: Iterable[str] | None = None,
) -> Stencil:
    names = standard_indexing or ()
    standard = (names,) if isinstance(names, str) else tuple(names)
    if not parameters or not set(standard) <= set(parameters[1:]):
        raise ArgumentError(
            f"{name} needs a first parameter with relative indices, and standard_indexing can "
            f"name only its others, not {standard}"
        )
    if neighborhood is not None:
        try:
            neighborhood = tuple((low.__index__(), high.__index__()) for low, high in neighborhood)
        except (AttributeError, TypeError, ValueError):
            hint = "give the least and greatest offset on each axis, as in ((-1, 1), (0, 2))"
            raise ArgumentError(f"{neighborhood!r} is not a neighborhood", hint=hint) from None
    border = None if cval is None else plain_number(cval, "cval")
    return Stencil(name, function, neighborhood, border, standard)


def plain_number(value: Any, role: str) -> bool | int | float:
    number = value.item() if hasattr(value, "dtype") and not value.ndim else value
    if not isinstance(number, int | float):
        raise ArgumentError(f"{role} must be a number, not {value!r}")
    return number
