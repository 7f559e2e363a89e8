"""Annotations, as objects or as text, to the types of a signature."""

import ast
import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from types import UnionType
from typing import (
    Annotated,
    Any,
    ForwardRef,
    NamedTuple,
    Optional,
    TypeVar,
    Union,
    get_args,
    get_origin,
)

from kernelctl.errors import CompileError, Span, suggest
from kernelctl.frontend.limits import MAX_NESTING, MAX_RANK
from kernelctl.frontend.source.symbols import (
    LIBRARY_TYPES,
    Library,
    Namespace,
    library_of,
    scalar_type_of,
)
from kernelctl.ir.affine import Affine
from kernelctl.ir.signature import (
    MAX_DIMENSION,
    ArrayType,
    ConstType,
    Parameter,
    ScalarType,
    Signature,
    ValueType,
)
from kernelctl.language.dimensions import NOT_AFFINE, Dimension, as_extent
from kernelctl.language.scalars import SCALAR_KINDS, ArrayAnnotation, Const, ScalarKind

# None leaves the result to inference, and an empty list is `-> None`.
Returns = ValueType | list[ValueType | None] | None

TYPE_NAMES: dict[str, Any] = {
    **SCALAR_KINDS,
    **{name: Library(f"builtins.{name}") for name in ("bool", "int", "float", "complex")},
    "Const": Const,
    "tuple": tuple,
    "np": Library("numpy"),
}
_AFFINE = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_TYPES_HINT = "types look like f32, int, f32[m, n], i32[n + 1], f64[:] or Const[int]"


_LIKE_OURS = re.compile(r"\s*(Const|[fiubc]\d+|(u?int|float|complex)\d+)\b")


class _Foreign(CompileError):
    """An annotation that is no type of ours. In a Python file it is a hint for other tools."""


class _Choices(NamedTuple):
    """A union, as text spells it."""

    items: tuple[Any, ...]


class Declaration(NamedTuple):
    """What a kernel's annotations say."""

    signature: Signature
    returns: Returns


def parameter_type(annotation: Any, names: Mapping[str, Any], span: Span) -> ValueType | ConstType:
    annotation = _evaluated(annotation, names, span)
    if not isinstance(annotation, Const):
        return _value_type(annotation, span)
    with _as_mistakes():
        scalar = _value_type(_evaluated(annotation.scalar, names, span), span)
    if isinstance(scalar, ArrayType):
        raise CompileError("Const takes a scalar type", span, "write Const[int] or Const[float]")
    if scalar.element.is_complex:
        raise CompileError("Const takes a real number", span, "use a plain argument, or a global")
    return ConstType(scalar)


@contextmanager
def _as_mistakes() -> Iterator[None]:
    """Within one of our own types, nothing is for other tools."""
    try:
        yield
    except _Foreign as error:
        raise CompileError(error.message, error.span, error.hint) from None


def is_pythons(type: Any) -> bool:
    """Whether it is `int`, `float` or `bool`, which people also write where more may come."""
    return isinstance(type, ScalarType) and type.weak


def parameter_hint(annotation: Any, names: Mapping[str, Any], span: Span) -> tuple[Any, bool]:
    """The type that a Python function's annotation gives, if any, and whether None may come too."""
    choices = _choices(annotation, names, span)
    types = [_unless_foreign(parameter_type, x, names, span) for x in choices if x is not None]
    is_optional = len(types) < len(choices)
    if len(types) != 1 or (is_optional and is_pythons(types[0])):
        return None, False
    return types[0], is_optional


def _choices(annotation: Any, names: Mapping[str, Any], span: Span) -> list[Any]:
    """The members of a union, or else the annotation alone."""
    try:
        annotation = _evaluated(annotation, names, span)
    except _Foreign:
        return [Any]
    is_union = get_origin(annotation) in (Union, UnionType)
    if not (is_union or isinstance(annotation, _Choices)):
        return [None if annotation is type(None) else annotation]
    items = get_args(annotation) if is_union else annotation.items
    return [choice for item in items for choice in _choices(item, names, span)]


def _unless_foreign(read: Any, annotation: Any, names: Mapping[str, Any], span: Span) -> Any:
    try:
        return read(annotation, names, span)
    except _Foreign:
        return None


def return_type(annotation: Any, names: Mapping[str, Any], span: Span) -> Returns:
    annotation = _evaluated(annotation, names, span)
    if annotation is None:
        return []
    if (items := _tuple_items(annotation)) is not None:
        return [_value_type(_evaluated(item, names, span), span) for item in items]
    return None if annotation is tuple else _value_type(annotation, span)


def _tuple_items(annotation: Any) -> tuple[Any, ...] | None:
    if get_origin(annotation) is tuple:
        return get_args(annotation)
    return annotation if type(annotation) is tuple else None


def result_hint(annotation: Any, names: Mapping[str, Any], span: Span) -> Returns:
    """Like `return_type`, for a Python function. What is no type of ours is left to inference."""
    first, *others = choices = _choices(annotation, names, span)
    if others or (items := _tuple_items(first)) is None:
        types = [_unless_foreign(return_type, choice, names, span) for choice in choices]
        return None if others else types[0]
    types = [result_hint(item, names, span) for item in items]
    types = [None if isinstance(x, list) else x for x in types]
    is_ours = any(x and not is_pythons(x) for x in types)
    has_length = items and not any(item is ... for item in items)
    return types if has_length and (is_ours or None not in types) else None


def unquoted(annotation: ast.expr) -> ast.expr:
    """The expression in an annotation that is written as a string, if it holds one."""
    while isinstance(annotation, ast.Constant) and isinstance(annotation.value, str):
        try:
            annotation = ast.parse(annotation.value.strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            break
    return annotation


def local_type(annotation: ast.expr, symbols: Mapping[str, Any]) -> ScalarType | None:
    """The type that `name: annotation` gives a variable, or None if it names no scalar type."""
    node, path = unquoted(annotation), []
    while isinstance(node, ast.Attribute):
        path.append(node.attr)
        node = node.value
    if not isinstance(node, ast.Name):
        return None
    symbol = symbols.get(node.id, TYPE_NAMES.get(node.id))
    for member in reversed(path):
        if isinstance(symbol, Library):
            symbol = Library(f"{symbol.name}.{member}")
        else:
            symbol = symbol.members.get(member) if isinstance(symbol, Namespace) else None
    return scalar_type_of(symbol)


def dimensions_of(types: Iterable[ValueType | ConstType | None]) -> tuple[str, ...]:
    """The named dimensions, in order of first appearance."""
    extents = (x for type in types if isinstance(type, ArrayType) for x in type.shape if x)
    return tuple(dict.fromkeys(name for extent in extents for name in extent.terms))


def signature_of(parameters: list[Parameter]) -> Signature:
    dimensions = dimensions_of(parameter.type for parameter in parameters)
    refuse_shared_names(parameters, dimensions)
    return Signature(tuple(parameters), dimensions)


def refuse_shared_names(parameters: Iterable[Parameter], dimensions: Iterable[str]) -> None:
    for parameter in parameters:
        if parameter.name in dimensions:
            raise CompileError(
                f"{parameter.name!r} is both a parameter and a dimension",
                parameter.span,
                "the body can read a dimension without a parameter; remove or rename one",
            )


def _value_type(annotation: Any, span: Span) -> ValueType:
    if isinstance(annotation, ArrayAnnotation):
        if not 1 <= len(annotation.extents) <= MAX_RANK:
            count = len(annotation.extents)
            hint = "merge some axes into one"
            raise CompileError(f"an array has 1 to {MAX_RANK} axes, not {count}", span, hint)
        return ArrayType(annotation.element, tuple(_extent(x, span) for x in annotation.extents))
    scalar = scalar_type_of(library_of(annotation) or annotation)
    if scalar is None:
        shown = getattr(annotation, "__name__", annotation)
        raise _Foreign(f"{shown} is not a type that a kernel can take", span, _TYPES_HINT)
    return scalar


def _extent(written: Any, span: Span) -> Affine | None:
    if isinstance(written, slice) and written == slice(None):
        return None
    if isinstance(written, TypeVar):
        written = written.__name__
    if isinstance(written, str) and written.isidentifier():
        written = Dimension.named(written)
    extent = as_extent(written)
    if extent is None:
        hint = "write n, 3, n + 1 or 2 * m - n, or : for any extent"
        if isinstance(written, tuple):
            hint = 'dims gives a tuple: write (n,) = dims("n")'
        raise CompileError("an extent must be affine in the dimensions", span, hint)
    numbers = [extent.constant, *extent.terms.values()]
    if max(map(abs, numbers)) > MAX_DIMENSION:
        hint = "no memory holds such an array"
        raise CompileError(f"an extent cannot be over {MAX_DIMENSION}", span, hint)
    if not extent.terms and extent.constant < 0:
        hint = "write a size, or :"
        raise CompileError(f"an extent cannot be negative, as {extent} is", span, hint)
    return extent


def is_alias(value: Any) -> bool:
    """Whether a `type` statement made it, or typing_extensions in its place."""
    return type(value).__name__ == "TypeAliasType"


def _aliased(alias: Any, arguments: tuple[Any, ...], span: Span) -> Any:
    """An alias's parameters may stand for extents, as in `type Row[n] = f32[n]`."""
    try:
        value = alias.__value__
    except Exception as error:
        message = f"cannot read the type {alias.__name__}: {error}"
        raise _Foreign(message, span, _TYPES_HINT) from None
    if not isinstance(value, ArrayAnnotation):
        return value
    given = dict(zip(alias.__type_params__, arguments, strict=False))
    extents = (given.get(x, x) if isinstance(x, TypeVar) else x for x in value.extents)
    return ArrayAnnotation(value.element, tuple(extents))


def _evaluated(annotation: Any, names: Mapping[str, Any], span: Span) -> Any:
    """The object that an alias or some text stands for. Text is interpreted, never run."""
    for _ in range(MAX_NESTING):
        if get_origin(annotation) is Annotated:
            annotation = get_args(annotation)[0]
        elif isinstance(annotation, ForwardRef):
            annotation = annotation.__forward_arg__
        elif is_alias(get_origin(annotation) or annotation):
            annotation = _aliased(get_origin(annotation) or annotation, get_args(annotation), span)
        else:
            break
    if not isinstance(annotation, str):
        return annotation
    try:
        tree = ast.parse(annotation.strip(), mode="eval").body
        return _evaluated(_evaluate(tree, names, span), names, span)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        error = CompileError if _LIKE_OURS.match(annotation) else _Foreign
        raise error(f"cannot read the type {annotation[:80]!r}", span, _TYPES_HINT) from None


def _evaluate(node: ast.expr, names: Mapping[str, Any], span: Span) -> Any:
    match node:
        case ast.Constant(value):
            return _evaluated(value, names, span)
        case ast.Tuple(items):
            return tuple(map(ast.unparse, items))
        case ast.BinOp(left, ast.BitOr(), right):
            return _Choices((ast.unparse(left), ast.unparse(right)))
        case ast.Name(name):
            if name in names or name in TYPE_NAMES:
                return names[name] if name in names else TYPE_NAMES[name]
            hint = suggest(name, TYPE_NAMES) or _TYPES_HINT
            if meant := LIBRARY_TYPES.get(f"numpy.{name}"):
                hint = f"did you mean '{meant}'?"
            error = CompileError if _LIKE_OURS.fullmatch(name) else _Foreign
            raise error(f"unknown type {name!r}", span, hint)
        case ast.Attribute(base, member) if not member.startswith("_"):
            owner = _evaluate(base, names, span)
            if isinstance(owner, Library):
                return Library(f"{owner.name}.{member}")
            if names and hasattr(owner, member):
                return getattr(owner, member)
        case ast.Subscript(base, inside):
            owner = _evaluate(base, names, span)
            items = inside.elts if isinstance(inside, ast.Tuple) else [inside]
            if is_alias(owner) and owner.__type_params__:
                return _aliased(owner, tuple(_evaluate_extent(x, names, span) for x in items), span)
            owner = _evaluated(owner, names, span)
            if owner is Const:
                return Const(ast.unparse(inside))
            if owner is Annotated:
                return _evaluate(items[0], names, span)
            if (get_origin(owner) or owner) is tuple:
                return tuple([... if ast.unparse(x) == "..." else ast.unparse(x) for x in items])
            if owner is Union or owner is Optional:
                members = (ast.unparse(item) for item in items)
                return _Choices((*members, *[None] * (owner is Optional)))
            if scalar := scalar_type_of(library_of(owner) or owner):
                with _as_mistakes():
                    extents = tuple(_evaluate_extent(item, names, span) for item in items)
                return ScalarKind(scalar.element)[extents]
    raise ValueError


def _evaluate_extent(node: ast.expr, names: Mapping[str, Any], span: Span) -> Any:
    match node:
        case ast.Slice(None, None, None):
            return slice(None)
        case ast.Constant(str(name)):
            return name
        case ast.Constant(value):
            return Dimension(as_extent(value))
        case ast.Name(name):
            known = as_extent(names.get(name))
            return Dimension.named(name) if known is None else Dimension(known)
        case ast.Attribute() if names:
            return Dimension(as_extent(_evaluate(node, names, span)))
        case ast.UnaryOp(ast.USub(), operand):
            return -Dimension(as_extent(_evaluate_extent(operand, names, span)))
        case ast.BinOp(left, sign, right) if type(sign) in _AFFINE:
            first, second = (_evaluate_extent(side, names, span) for side in (left, right))
            return _AFFINE[type(sign)](Dimension(as_extent(first)), second)
    return NOT_AFFINE
