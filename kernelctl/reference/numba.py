"""The reference for a function with Numba's rules.

Translated code reaches every operator, merge and store through a function of ours. This translator
puts Numba's in their place. A number of Python's counts as an i64 or an f64 wherever it is used.
"""

import ast
import dis
from collections.abc import Callable
from copy import copy
from functools import partial, reduce, wraps
from inspect import signature
from typing import Any

import numpy as np

from kernelctl.frontend.scalars.arithmetic import BINARY
from kernelctl.frontend.scalars.maths import NUMPY_BINARY
from kernelctl.frontend.source.numba_objects import raises_on_zero
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import Library
from kernelctl.ir.types import Type
from kernelctl.language import numba_types as types
from kernelctl.language import numba_typing as typing
from kernelctl.reference import arithmetic, conversions
from kernelctl.reference import numba_items as items
from kernelctl.reference import numba_numbers as numbers
from kernelctl.reference.expressions import OPERATORS, Inlining, placed
from kernelctl.reference.library import function_named
from kernelctl.reference.numba_numbers import Unrounded, converted, each, element_of, typed
from kernelctl.reference.statements import Options, Translator

Function = Callable[..., Any]

_NAMES = {OPERATORS[sign]: name for sign, name in BINARY.items()}
_UNARY: dict[type, Function] = {ast.USub: np.negative, ast.UAdd: np.positive, ast.Invert: np.invert}
_LITERAL = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop)
_OWN_METHODS = ("clip", "var", "std")


class NumbaTranslator(Translator):
    def __init__(self, inlining: Inlining, options: Options) -> None:
        super().__init__(inlining, options)
        self._last: tuple[Any, Any] = None, None  # the latest array result, and it unrounded
        self._swaps: dict[Any, Function] = {
            conversions.merge: _unified,
            conversions.declared: _unified,
            arithmetic.in_place: _in_place,
            self.memory.store: self._store,
            self.memory.update: self._update,
            self.memory.augment: self._augment,
            inlining.attribute: self._attribute,
        }

    def call(self, node: ast.AST, function: Any, *arguments: Any) -> ast.expr:
        return super().call(node, *(self._swapped(node, x) for x in (function, *arguments)))

    def _swapped(self, node: ast.AST, value: Any) -> Any:
        if not callable(value) or isinstance(value, type):
            return value
        if value in _NAMES:
            return partial(self._binary, value, raises_on_zero(self.function, node))
        return self._swaps.get(value, value)

    def is_parallel(self, node: ast.expr) -> bool:
        return self.function.dialect.parallel and super().is_parallel(node)

    def _operand(self, node: ast.expr) -> ast.expr:
        value = self.touched(node)
        is_inner = isinstance(node, ast.BinOp | ast.UnaryOp) or self._is_abs(node)
        is_inner |= self._ufunc_in(node) is not None
        return self.call(node, self._unrounded if is_inner else typed, value)

    def _is_abs(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Call) and str(self.outer_value(node.func)) == "abs"

    def _as_numpys(self, value: Any) -> Any:
        """Numba has no `abs` of an array, so an expression with one has only NumPy's meaning."""
        if isinstance(value, np.ndarray):
            self._last = value, Unrounded(value, element_of(value), is_numpys=True)
        return value

    def _unrounded(self, value: Any) -> Any:
        return self._last[1] if value is self._last[0] is not None else typed(value)

    def _rounded(self, values: Any, element: Type) -> Any:
        result = converted(values, element)
        self._last = result, Unrounded(values, element)
        return result

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        if (folded := _folded(node)) is not None:
            return self.embed(folded)
        if type(node.op) not in BINARY:
            return super().visit_BinOp(node)
        return self.call(
            node, OPERATORS[type(node.op)], *map(self._operand, (node.left, node.right))
        )

    def _binary(self, standard: Function, raises: bool, left: Any, right: Any) -> Any:
        if not (numbers.is_numeric(left) and numbers.is_numeric(right)):
            return standard(numbers.passed(left), numbers.passed(right))
        if any(isinstance(x, Unrounded) and x.is_numpys for x in (left, right)):
            sides = (converted(*x[:2]) if isinstance(x, Unrounded) else x for x in (left, right))
            return self._as_numpys(standard(*map(numbers.passed, sides)))
        name = _NAMES[standard]
        if isinstance(left, numbers.NUMBERS) and isinstance(right, numbers.NUMBERS):
            return numbers.scalar_binary(name, raises, left, right)
        values = numbers.scalar_binary(name, False, _values(left), _values(right))
        return self._rounded(values, typing.array_result(name, element_of(left), element_of(right)))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if (folded := _folded(node)) is not None:
            return self.embed(folded)
        if type(node.op) not in _UNARY:
            return super().visit_UnaryOp(node)
        return self.call(node, self._unary, _UNARY[type(node.op)], self._operand(node.operand))

    def _unary(self, apply: Function, operand: Any) -> Any:
        if not numbers.is_numeric(operand):
            return apply(operand)
        values = numbers.scalar_unary(apply, _values(operand))
        if isinstance(operand, numbers.NUMBERS):
            return values
        return self._rounded(values, numbers.unary_result(apply, element_of(operand)))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        if isinstance(node.ops[0], ast.Is | ast.IsNot | ast.In | ast.NotIn):
            return super().visit_Compare(node)
        sides = (self.call(x, _values, self._operand(x)) for x in (node.left, *node.comparators))
        return placed(ast.Compare(next(sides), node.ops, list(sides)), node)

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        is_named = all(type(getattr(x, "value", None)) is str for x in node.keys)
        make = items.FirstTypedDict if is_named or None in node.keys else items.display
        return self.call(node, make, self.generic_visit(copy(node)))

    def visit_DictComp(self, node: ast.DictComp) -> ast.expr:
        return self.call(node, items.FirstTypedDict, super().visit_DictComp(node))

    def _ufunc_in(self, node: ast.expr) -> Library | None:
        """The ufunc that is called, if there is no `out`."""
        if not isinstance(node, ast.Call) or node.keywords:
            return None
        symbol = self.outer_value(node.func)
        name = str(symbol).removeprefix("np.") if isinstance(symbol, Library) else ""
        ufunc = vars(np).get(name) if name != str(symbol) and name != "ldexp" else None
        is_plain = isinstance(ufunc, np.ufunc) and not ufunc.signature and ufunc.nout == 1
        return symbol if is_plain and ufunc.nin == len(node.args) else None  # type: ignore[union-attr]

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if member := self._ufunc_in(node):
            return self.call(node, self._ufunc, member, *map(self._operand, node.args))
        call = super().visit_Call(node)
        return self.call(node, self._as_numpys, call) if self._is_abs(node) else call

    def _ufunc(self, member: Library, *operands: Any) -> Any:
        name = NUMPY_BINARY.get(str(member).removeprefix("np."))
        apply = partial(numbers.in_loop, name, function_named(member.name))
        values = apply(*map(_values, operands))
        if not isinstance(values, np.ndarray):
            return values
        samples = (np.ones(1, element_of(x).numpy_name) for x in operands)
        return self._rounded(values, element_of(apply(*samples)))

    def callee(self, node: ast.Call) -> ast.expr:
        adapted = partial(self._adapted, node, self.inlining.call_site(node))
        return self.call(node, adapted, self.visit(node.func))

    def _adapted(self, node: ast.Call, runnable: Function, symbol: Any) -> Any:
        if isinstance(symbol, Library) and symbol.name == "numpy.nditer":
            return lambda op: (op.T if op.flags.f_contiguous else op).flat
        standard, name = runnable(symbol), str(symbol) if isinstance(symbol, Library) else ""
        kind = symbol.type if isinstance(symbol, np.dtype) else symbol
        if kind in (bool, int, float) or (
            isinstance(kind, type)
            and issubclass(kind, np.generic)
            and not issubclass(kind, np.complexfloating)
        ):
            return partial(numbers.cast, kind)
        if name in ("pow", "divmod"):
            return partial(self._operators, name, standard, raises_on_zero(self.function, node))
        if name in ("min", "max"):
            return partial(_extreme, standard)
        if name == "print":
            return lambda *values, **named: standard(*map(_printed, values), **named)
        if name and symbol.name in items.MAKERS:
            return items.MAKERS[symbol.name]
        if not name:
            return standard
        own = partial(numbers.FUNCTIONS[name], standard) if name in numbers.FUNCTIONS else standard
        return lambda *values, **named: own(*typed(values), **{x: typed(named[x]) for x in named})

    def _operators(self, name: str, standard: Function, raises: bool, *values: Any) -> Any:
        if len(values) != 2:
            return standard(*values)
        if name == "pow":
            return self._binary(arithmetic.power, raises, *values)
        parts = arithmetic.floor_divide, arithmetic.modulo
        return tuple(self._binary(part, raises, *values) for part in parts)

    def _attribute(self, value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray) and name in _OWN_METHODS:
            return partial(numbers.FUNCTIONS[f"np.{name}"], function_named(f"numpy.{name}"), value)
        if isinstance(value, np.ndarray) and name == "fill":
            return lambda filler: value.fill(converted(filler, value.dtype))
        spec = getattr(getattr(type(value), "symbol", None), "field_types", {})
        return numbers.as_formal(self.inlining.attribute(value, name), spec.get(name))

    def _store(self, value: Any, array: Any, *place: Any) -> Any:
        if type(array) is list:
            value = items.as_item(array, place[0], value)
        return self.memory.store(_as_item_of(array, value), array, *place)

    def _augment(self, array: Any, index: Any, name: str, kind: str, *rest: Any) -> Any:
        apply, old, value = rest
        if type(array) is list and isinstance(old, numbers.NUMBERS):
            return self._store(apply(old, value), array, index, name)
        return self.memory.augment(array, index, name, kind, *rest)

    def _update(self, array: Any, index: Any, name: str, kind: str, *rest: Any) -> Any:
        apply, old, value = rest

        def applied(old: Any, value: Any) -> Any:
            return _as_item_of(array, _updated(apply, old, value))

        return self.memory.update(array, index, name, kind, applied, old, value)


def _folded(node: ast.expr) -> Any:
    """The number that CPython makes of an expression of literals, before Numba sees it."""
    if not all(isinstance(x, _LITERAL) for x in ast.walk(node)):
        return None
    code = compile(ast.fix_missing_locations(ast.Expression(node)), "", "eval", dont_inherit=True)
    if any(x.opname.startswith(("BINARY", "UNARY")) for x in dis.get_instructions(code)):
        return None
    return eval(code, {})  # it only loads a constant


def _values(value: Any) -> Any:
    return value.values if isinstance(value, Unrounded) else value


def _printed(value: Any) -> Any:
    return list(map(_printed, value)) if type(value) is list else numbers.boxed(value)


def _unified(value: Any, kind: Any) -> Any:
    return each(converted, value, kind)


def _as_item_of(array: Any, value: Any) -> Any:
    is_numbers = isinstance(array, np.ndarray) and array.dtype.kind in "biufc"
    return converted(value, array.dtype) if is_numbers else value


def _updated(apply: Any, target: Any, value: Any) -> Any:
    """An array changes by the operator's ufunc, and a number by the operator."""
    if isinstance(target, np.ndarray) and isinstance(apply, partial) and apply.args[0] in _NAMES:
        return numbers.in_loop(_NAMES[apply.args[0]], None, target, value)
    return apply(target, value)


def _in_place(apply: Any, target: Any, value: Any) -> Any:
    if isinstance(target, np.ndarray):
        target[...] = converted(_updated(apply, target, value), target.dtype)
        return target
    if isinstance(target, numbers.NUMBERS):
        return apply(target, value)
    return arithmetic.in_place(getattr(apply, "args", [apply])[0], target, numbers.passed(value))


def _extreme(standard: Function, *values: Any, **named: Any) -> Any:
    if len(values) > 1 and all(isinstance(x, numbers.NUMBERS) for x in values):
        element = reduce(typing.unified, map(element_of, values))
        values = tuple(converted(x, element) for x in values)
    return standard(*values, **named)


def with_signature(function: ParsedFunction, body: Function) -> Function:
    """`body`, with its arguments and result converted as the decorator says."""
    dialect, python = function.dialect, signature(body)
    if not (dialect.signatures or dialect.locals):
        return body

    @wraps(body)
    def converting(*args: Any, **kwargs: Any) -> Any:
        bound, returns = python.bind(*args, **kwargs), None
        bound.apply_defaults()
        given = bound.arguments
        if dialect.signatures:
            actual = [_type_of(x) for x in given.values()]
            chosen = typing.best_signature(dialect.signatures, actual)
            returns, formal = chosen or (None, ())
            given.update(zip(given, map(numbers.as_formal, given.values(), formal), strict=False))
        given.update(
            {x: each(converted, given[x], kind) for x, kind in dialect.locals if x in given}
        )
        return numbers.as_formal(body(*bound.args, **bound.kwargs), returns)

    return converting


def _type_of(value: Any) -> types.Type:
    """The front end has already refused a layout that no signature takes."""
    if isinstance(value, tuple):
        return types.Tuple([_type_of(item) for item in value])
    found = types.typeof(value)
    return found.copy(layout="?") if isinstance(found, types.Array) else found


def across_dialects(function: ParsedFunction, body: Function) -> Function:
    """`body`, for a caller of the other dialect."""
    if function.dialect.name == "numba":
        return lambda *values, **named: numbers.boxed(body(*values, **named))
    passed = numbers.passed
    return lambda *values, **named: body(*passed(values), **{x: passed(named[x]) for x in named})
