"""Questions about types, which are answered at compile time: `isinstance` and the dtype functions.

A branch that such an answer rules out is never lowered, so one helper can serve many types.
"""

from collections.abc import Callable

from kernelctl.frontend.arrays.casting import SAFE, can_cast
from kernelctl.frontend.context import Context
from kernelctl.frontend.handlers import Raised
from kernelctl.frontend.inference.forms import cases_of, refuse_stand_ins
from kernelctl.frontend.lowering.builtins import element_type
from kernelctl.frontend.scalars.mixed import promoted_type
from kernelctl.frontend.scalars.numbers import any_of, promote
from kernelctl.frontend.source.symbols import Library, exception_class, scalar_type_of
from kernelctl.frontend.text.classes import text_class
from kernelctl.frontend.values import (
    NONE,
    DataType,
    Instance,
    Pending,
    Scalar,
    Static,
    Tuple,
    Value,
    View,
    describe,
    literal,
)
from kernelctl.ir.signature import ScalarType
from kernelctl.ir.types import BF16, BOOL, C128, F64, Type
from kernelctl.language.scalars import ScalarKind

# NumPy's abstract scalar classes, and the `dtype.kind` of their members.
ABSTRACT_TYPES = {
    "numpy.generic": "biufcV",
    "numpy.number": "iufc",
    "numpy.integer": "iu",
    "numpy.signedinteger": "i",
    "numpy.unsignedinteger": "u",
    "numpy.inexact": "fc",
    "numpy.complexfloating": "c",
    "numpy.floating": "f",
}
_OF_INSTANCES = [f"builtins.{x}" for x in ("range", "slice", "list", "dict", "set", "frozenset")]
_OF_INSTANCES += "numpy.random.Generator", "numpy.random.RandomState"
_CONTAINERS = (
    "numpy.ndarray",
    "builtins.tuple",
    "builtins.str",
    "numpy.void",
    "builtins.bytes",
    *_OF_INSTANCES,
)


def _kind_of(context: Context, element: Type) -> str:
    """`dtype.kind`. To NumPy a `bfloat16` is no number, but to the library it is a float."""
    return "V" if element == BF16 and not context.frame.library_call else element.category[0]


def dtype_attribute(context: Context, element: Type, name: str) -> Value | None:
    kind = Static(_kind_of(context, element))
    facts: dict[str, Value] = {"kind": kind, "itemsize": literal(element.size)}
    return facts.get(name)


def _name_of(value: Value) -> str:
    is_member = isinstance(value, Static) and isinstance(value.symbol, Library)
    return value.symbol.name if is_member else ""  # type: ignore[union-attr]


def _classes(context: Context, classinfo: Value) -> list[Static]:
    if isinstance(classinfo, Tuple):
        return [x for item in classinfo.items for x in _classes(context, item)]
    is_other = _name_of(classinfo) in (*ABSTRACT_TYPES, *_CONTAINERS) or classinfo == NONE
    if not (isinstance(classinfo, Static) and (is_other or scalar_type_of(classinfo.symbol))):
        hint = "write int, float, tuple, np.ndarray, np.floating, np.float32, or a tuple of such"
        raise context.error(f"isinstance cannot test for {describe(classinfo)}", hint)
    return [classinfo]


def _is_subclass(context: Context, own: ScalarType, other: Static) -> bool:
    kind, wanted = _kind_of(context, own.element), scalar_type_of(other.symbol)
    if wanted is None:
        return not own.weak and kind in ABSTRACT_TYPES.get(_name_of(other), "")
    if not wanted.weak:
        return own == wanted
    if wanted.element.is_inexact:
        return own.element == wanted.element  # np.float64 is a subclass of float
    return own.weak and kind in ("biu" if wanted.element.is_integer else "b")


def _refuse_stand_ins(context: Context, kind: Type | None, other: str) -> None:
    hint = "test for both, as in (float, np.floating)" if kind else "test np.ndim(x) instead"
    error = context.error(f"isinstance cannot tell a NumPy scalar from {other}", hint)
    refuse_stand_ins(context, kind, error)


def _is_instance(context: Context, obj: Value, class_or_tuple: Value, /) -> Value:
    """Only for a number whose type depends on the path to here is it a run-time test."""
    items = class_or_tuple.items if isinstance(class_or_tuple, Tuple) else (class_or_tuple,)
    if isinstance(obj, Instance) and isinstance(obj.cls, Raised):
        named = (exception_class(x.symbol) for x in items if isinstance(x, Static))
        return obj.cls.is_instance(obj, tuple(filter(None, named)))
    if any(isinstance(x, Instance) or getattr(x, "cls", None) for x in (obj, *items)):
        from kernelctl.frontend.classes.user_values import is_instance, is_own_object

        answers = [is_instance(obj, x) for x in items]
        if any(answers) or is_own_object(obj) or None not in answers:
            return literal(any(answers))
        class_or_tuple = Tuple(tuple([x for x, y in zip(items, answers, strict=True) if y is None]))
    classes = _classes(context, class_or_tuple)
    if obj == NONE:
        return literal(NONE in classes)
    if isinstance(obj, Scalar):
        matching = [
            x for x in cases_of(obj) if any(_is_subclass(context, x.type, y) for y in classes)
        ]
        for case in (x for x in cases_of(obj) if not (x.type.weak or context.frame.library_call)):
            inexact = C128 if case.type.element.is_complex else F64
            python = ScalarType(inexact if case.type.element.is_inexact else BOOL, weak=True)
            if (case in matching) != any(_is_subclass(context, python, x) for x in classes):
                _refuse_stand_ins(context, case.type.element, "what math or a Python float gives")
            if (case in matching) != ("numpy.ndarray" in map(_name_of, classes)):
                _refuse_stand_ins(context, None, "a 0-D array")
        is_sure = len(matching) == len(cases_of(obj))
        return literal(True) if is_sure else Scalar(any_of(x.flag for x in matching), weak=True)
    if isinstance(obj, Instance):
        if context.frame.library_call and obj.cls.builtin == "builtins.tuple":
            return literal(False)  # the library asks for one whose items it can take one by one
        return literal(any(_name_of(x) == obj.cls.builtin != "" for x in classes))
    if text := text_class(obj):
        return literal(text.builtin in map(_name_of, classes))
    kinds = isinstance(obj, View | Pending), isinstance(obj, Tuple)
    if not (any(kinds) or obj == NONE or context.frame.library_call):
        hint = "it takes a number, an array, a tuple, a string or None; for a dtype, np.issubdtype"
        raise context.error(f"isinstance cannot test {describe(obj)}", hint)
    return literal(any(kinds) and _CONTAINERS[kinds.index(True)] in map(_name_of, classes))


def _type(context: Context, obj: Value, /) -> Value:
    cls = obj.cls if isinstance(obj, Tuple | Instance) else getattr(obj, "member", None)
    if cls and cls.host and (found := cls.attribute(context, obj, "__class__")):  # type: ignore[arg-type]
        return found
    if isinstance(obj, Scalar):
        if len(cases_of(obj)) > 1:
            message = "the type of this number depends on the path to here"
            raise context.error(message, "use isinstance, or give it one type")
        own = cases_of(obj)[0].type
        if not own.weak and (own.element.is_inexact or own.element.is_bool):
            _refuse_stand_ins(context, own.element, "what math or a Python float gives")
        return Static(Library(f"builtins.{own}") if own.weak else ScalarKind(own.element))
    for name in _CONTAINERS:
        is_derived = isinstance(obj, Tuple) and (obj.fields or obj.cls)
        if not is_derived and _is_instance(context, obj, Static(Library(name))) == literal(True):
            return Static(Library(name))
    raise context.error(f"type cannot take {describe(obj)}", "use isinstance, or 'is None'")


def _in_dialect(context: Context, obj: Value, class_or_tuple: Value, /) -> Value:
    return context.rules.function("isinstance", _is_instance)(context, obj, class_or_tuple)


def _is_subtype(context: Context, arg1: Value, arg2: Value) -> Value:
    element = element_type(context, arg1, F64)
    if kinds := ABSTRACT_TYPES.get(_name_of(arg2)):
        return literal(_kind_of(context, element) in kinds)
    return literal(element == element_type(context, arg2, F64))


def _result_type(context: Context, first: Value, /, *rest: Value) -> Value:
    def type_of(value: Value) -> ScalarType:
        if isinstance(value, Scalar):
            return promoted_type(value)
        is_array = isinstance(value, View | Pending)
        return ScalarType(value.element if is_array else element_type(context, value, F64))  # type: ignore[union-attr]

    return Static(DataType(promote(context, map(type_of, (first, *rest))).element))


def _is_scalar(context: Context, element: Value) -> Value:
    names = "numpy.generic", *(f"builtins.{x}" for x in ("int", "float", "complex", "str", "bytes"))
    return _is_instance(context, element, Tuple(tuple(Static(Library(x)) for x in names)))


def _can_cast(context: Context, from_: Value, to: Value, casting: Value = SAFE) -> Value:
    source, target = (element_type(context, _result_type(context, x), F64) for x in (from_, to))
    return literal(can_cast(context, source, target, casting))


# Each takes the context, then values. Its Python signature is the one that a kernel sees.
TYPE_TESTS: dict[str, Callable[..., Value]] = {
    "builtins.isinstance": _in_dialect,
    "builtins.type": _type,
    "numpy.issubdtype": _is_subtype,
    "numpy.result_type": _result_type,
    "numpy.promote_types": lambda context, first, second, /: _result_type(context, first, second),
    "numpy.isscalar": _is_scalar,
    "numpy.can_cast": _can_cast,
}
