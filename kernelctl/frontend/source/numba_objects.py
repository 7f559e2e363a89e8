"""What Numba's objects stand for in a kernel: real Numba's, and those of `kernelctl.numba`."""

import ast
import sys
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from kernelctl.boundary.numba_classes import plain_class
from kernelctl.errors import CompileError
from kernelctl.frontend.source.numba_signatures import as_signature
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import PRANGE, Library, Namespace
from kernelctl.language import numba_types as types
from kernelctl.language.dialects import Dialect, with_dialect

# Attributes of a function.
JITABLE = "__kernelctl_jitable__"  # it follows Numba's rules when Numba's code calls it
OVERLOADED = "__kernelctl_overloaded__"  # Numba's code would call something else in its place

_SHARED_FUNCTIONS = ("get_num_threads", "get_thread_id", "literal_unroll", "literally", "pndindex")
_DECORATORS = ("stencil", "vectorize", "guvectorize", "jit", "njit")
_HOST_FUNCTIONS = ("set_num_threads", "set_parallel_chunksize", "get_parallel_chunksize", "typeof")
_TYPED_HOMES = ("numba.typed", "kernelctl.boundary.numba_values")
_MARKED: WeakKeyDictionary[Any, FunctionType] = WeakKeyDictionary()

EXTENDING_HINT = (
    "write it as a plain function; isinstance and dtype tests are answered when compiled"
)


def dialect_from(options: dict[str, Any], signatures: Any = (), locals: Any = None) -> Dialect:
    """For a decorator's options."""
    fixed = {name: types.as_type(type) for name, type in (locals or {}).items()}
    parallel = options.get("parallel", False)
    return Dialect(
        "numba",
        options.get("error_model", "python"),
        bool(parallel.get("prange", True) if isinstance(parallel, dict) else parallel),
        tuple(map(as_signature, signatures)),
        tuple((name, x.element) for name, x in fixed.items() if isinstance(x, types.Scalar)),
        bool(options.get("forceobj")),
        "error_model" not in options,
        options.get("inline") == "always",
    )


def function_of(dispatcher: Any) -> Any:
    """The function inside one of real Numba's dispatchers, marked with its options."""
    function = dispatcher.py_func
    if not hasattr(dispatcher, "targetoptions"):
        return function
    if dispatcher not in _MARKED:
        options, is_open = dispatcher.targetoptions, getattr(dispatcher, "_can_compile", True)
        signatures = () if is_open or options.get("forceobj") else dispatcher.nopython_signatures
        dialect = dialect_from(options, signatures, dispatcher.locals)
        _MARKED[dispatcher] = with_dialect(function, dialect)
    return _MARKED[dispatcher]


def _as_called_by_numba(function: FunctionType) -> FunctionType:
    """A plain function keeps Python's rules, unless `numba.extending` has registered it."""
    overloads = [] if JITABLE in vars(function) else _real_overloads(function)
    if OVERLOADED in vars(function) or any(x != "numba.core.extending" for x in overloads):
        raise CompileError("numba.extending.overload is not supported", hint=EXTENDING_HINT)
    if not (overloads or JITABLE in vars(function)):
        return function
    if function not in _MARKED:
        _MARKED[function] = with_dialect(function, dialect_from(vars(function).get(JITABLE, {})))
    return _MARKED[function]


def _real_overloads(function: FunctionType) -> list[str]:
    """The module of each that real Numba has. That of `register_jitable` is Numba's own."""
    templates = sys.modules.get("numba.core.typing.templates")
    registered = templates.builtin_registry.globals if templates else ()
    found = (x for value, type in registered if value is function for x in type.templates)
    return [getattr(x, "_overload_func", x).__module__ for x in found]


def stand_in(value: Any, reader: Dialect) -> Any:
    """The function, class, dtype or symbol for an object that has to do with Numba, or None."""
    if types.is_type(value):
        own = types.as_type(value)
        return own.dtype if isinstance(own, types.Record) else own
    if isinstance(getattr(value, "py_func", None), FunctionType):
        return function_of(value)
    home, name = str(getattr(value, "__module__", "")), getattr(value, "__name__", None)
    if type(value).__name__ == "JitClassType":
        return plain_class(value.class_type)
    if name in ("List", "Dict") and home.startswith(_TYPED_HOMES):
        return Library(f"kernelctl.{name}")
    if type(value).__name__ in ("_Intrinsic", "Intrinsic"):
        return Namespace("made by numba.extending, which is not supported", {}, EXTENDING_HINT)
    if home.startswith(("numba.", "kernelctl.numba.")) and name in _SHARED_FUNCTIONS:
        from kernelctl.library import numba

        return getattr(numba, name)
    if home.startswith(("numba.", "kernelctl.")) and name in _HOST_FUNCTIONS:
        return Namespace("for the host only", {}, "call it before the function")
    if home.startswith(("numba.", "kernelctl.numba.")) and name in _DECORATORS:
        hint = f"apply {name} outside the function, and call what it gives"
        return Namespace("a decorator, which works only on the host", {}, hint)
    is_plain = isinstance(value, FunctionType) and reader.name == "numba"
    return _as_called_by_numba(value) if is_plain else None


def raises_on_zero(function: ParsedFunction, node: Any) -> bool:
    """Whether a division here faults on zero. Numba's parallel loops have NumPy's error model."""
    if function.dialect.error_model != "python":
        return False
    while function.dialect.parallel and (parent := function.parents.get(node)):
        if (
            type(parent) is ast.For
            and node is not parent.iter
            and _is_prange(function, parent.iter)
        ):
            return False
        node = parent
    return True


def _is_prange(function: ParsedFunction, node: ast.expr) -> bool:
    def symbol(name: ast.expr) -> Any:
        if isinstance(name, ast.Attribute):
            return getattr(symbol(name.value), "members", {}).get(name.attr)
        return function.names.get(name.id) if isinstance(name, ast.Name) else None

    return isinstance(node, ast.Call) and PRANGE.__eq__(symbol(node.func)) is True
