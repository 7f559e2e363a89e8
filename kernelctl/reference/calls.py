"""Turns a kernel, and each helper as it is first called, into a plain Python function."""

import ast
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache, partial
from importlib import import_module
from inspect import signature
from itertools import islice, pairwise
from types import CodeType, SimpleNamespace, TracebackType
from typing import Any

import numpy as np

from kernelctl.boundary.records import RecordDtype
from kernelctl.errors import Caller, KernelFault, Span, fault_class
from kernelctl.frontend.inference.merges import VALUE, CallPath, MergeTypes, Point, position
from kernelctl.frontend.source.guards import Hidden
from kernelctl.frontend.source.matching import nested_codes
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.symbols import (
    ATOMICS,
    Contents,
    FileConstant,
    Library,
    Namespace,
    Record,
    exception_class,
    is_random,
    is_users,
    scalar_type_of,
)
from kernelctl.ir.signature import ArrayType, ConstType, Parameter
from kernelctl.language.dimensions import Dimension
from kernelctl.language.source import Mapped
from kernelctl.lazy import lazy_property
from kernelctl.reference import mapped, structures
from kernelctl.reference.containers import Copies
from kernelctl.reference.conversions import FLOATS, WEAK, Fault, declared, kind_of, merge
from kernelctl.reference.iterables import CALLBACK_KEYWORDS, calling_back, takes_callback
from kernelctl.reference.library import attribute_of, cast_to, function_named
from kernelctl.reference.memory import Memory
from kernelctl.reference.statements import Options, Translator


class Run:
    """What the functions of one call share."""

    def __init__(
        self, merges: MergeTypes, constants: Mapping[str, Any], memory: Memory, options: Options
    ) -> None:
        self.merges = merges
        self.constants = constants
        self.memory = memory
        self.options = options
        self.functions: dict[CallPath, Inlining] = {}  # each may be called from many places
        self.caches: dict[ParsedFunction, Any] = {}  # each cached helper, with its table
        self.sources: dict[int, tuple[CodeType, ParsedFunction]] = {}

    @lazy_property
    def draws(self) -> Any:
        from kernelctl.reference.drawing import Draws

        return Draws()

    def span(self, traceback: TracebackType | None) -> Span | None:
        """The innermost place in the user's source that an exception passed through."""
        places = self._places(traceback)
        return places[-1][1] if places else None

    def fault(self, exception: str, message: str, traceback: TracebackType | None) -> KernelFault:
        """With the chain of calls, in which repeats are folded."""
        fault = fault_class(exception)(message, self.span(traceback))
        links = [(name, span) for (_, span), (name, _) in pairwise(self._places(traceback))]
        fault.calls = tuple(Caller(*link, times) for link, times in Counter(links[::-1]).items())
        return fault

    def _places(self, traceback: TracebackType | None) -> list[tuple[str, Span]]:
        """Each of the user's functions that was running, and where, from the outermost in."""
        places = []
        while traceback:
            if source := self.sources.get(id(traceback.tb_frame.f_code)):
                code, function = source
                place = next(islice(code.co_positions(), traceback.tb_lasti // 2, None))
                fields = ("lineno", "end_lineno", "col_offset", "end_col_offset")
                node: Any = SimpleNamespace(**dict(zip(fields, place, strict=True)))
                node.col_offset = node.col_offset or 0  # Python can be told to keep no columns
                name = function.name if code.co_name == "<function>" else code.co_name
                places.append((name, function.span(node)))
            traceback = traceback.tb_next
        return places


def typed(value: Any, type: Any) -> Any:
    return declared(value, kind_of(type.scalar if isinstance(type, ConstType) else type))


def _is_stand_in(value: Any) -> bool:
    """Whether it is a class of user_classes.py, or an instance of one."""
    return hasattr(type(value), "is_stand_in")


def _solve(parameters: tuple[Parameter, ...], values: Mapping[str, Any]) -> dict[str, int]:
    """The dimensions of a called kernel, from the shapes of its arguments."""
    equations = [
        (parameter.name, extent, size)
        for parameter in parameters
        if isinstance(parameter.type, ArrayType) and values[parameter.name] is not None
        for extent, size in zip(parameter.type.shape, values[parameter.name].shape, strict=True)
        if extent is not None
    ]
    sizes: dict[str, int] = {}
    for _, extent, size in equations * len(equations):
        unknown = [term for term in extent.terms.items() if term[0] not in sizes]
        if len(unknown) == 1:
            name, factor = unknown[0]
            sizes[name] = (size - extent.evaluate({**sizes, name: 0})) // factor
    for name, extent, size in equations:
        if extent.evaluate(sizes) != size or any(sizes[x] < 0 for x in extent.terms):
            raise Fault(
                "ValueError", f"'{name}' has an extent of {size}, which does not fit {extent}"
            )
    return sizes


def _numba() -> Any:
    from kernelctl.reference import numba

    return numba


def _import_for_numpy(name: str, *_: Any) -> None:
    """C code imports through its caller's builtins, and then takes the module from `sys.modules`.

    So this need give nothing, and a kernel that came by it would gain nothing.
    """
    if name.partition(".")[0] in ("numpy", "warnings"):
        import_module(name)


class Inlining:
    """One function at one call path, with no builtins and only the outer names that it uses."""

    def __init__(
        self, run: Run, function: ParsedFunction, path: CallPath, sizes: Mapping[str, int]
    ) -> None:
        self.run, self.function, self.path, self.sizes = run, function, path, sizes
        self.memory = run.memory
        self.namespace: dict[str, Any] = {"__builtins__": {"__import__": _import_for_numpy}}
        self.namespace["<inlining>"] = self  # for a method, to find where it is called from
        self._callees: dict[Any, Callable[..., Any]] = {}
        self._outer = {x.id for x in function.nodes if type(x) is ast.Name} & function.names.keys()
        self._bind_outer_names()
        self.body = self._compile()

    def _bind_outer_names(self) -> None:
        for name in self._outer:
            self.namespace[name] = self.resolve(self.function.lookup(name))

    def _compile(self) -> Callable[..., Any]:
        function = self.function
        numba = _numba() if function.dialect.name == "numba" else None
        module = (numba.NumbaTranslator if numba else Translator)(self, self.run.options).module()
        exec(compile(module, function.file, "exec", dont_inherit=True), self.namespace)
        body = self.namespace["<function>"]
        defaults = {name: self.resolve(value) for name, value in function.defaults.items()}
        positional = body.__code__.co_varnames[: body.__code__.co_argcount]
        body.__defaults__ = tuple(defaults[name] for name in positional if name in defaults)
        body.__kwdefaults__ = defaults
        for code in body.__code__, *nested_codes(body.__code__):
            self.run.sources[id(code)] = code, function
        return numba.with_signature(function, body) if numba else body

    def resolve(self, symbol: Any) -> Any:
        """The value of an outer name. Functions and modules stay symbols, with nothing to walk."""
        if is_users(symbol) and not _is_stand_in(symbol):
            from kernelctl.reference.user_classes import resolved

            return resolved(symbol, self.resolve)
        if scalar := scalar_type_of(symbol):
            return kind_of(scalar)
        if isinstance(symbol, Dimension) and (extent := symbol.extent):
            known = all(name in self.sizes for name in extent.terms)
            return extent.evaluate(self.sizes) if known else symbol
        if isinstance(symbol, RecordDtype):
            return symbol.record.dtype()
        if isinstance(symbol, Hidden) and symbol.engine:
            return self.run.draws.given(symbol.generator(), symbol.name)
        if isinstance(symbol, Hidden):
            return symbol.argument(symbol.guard.value())
        if isinstance(symbol, Contents):
            leaves = {path: self.resolve(leaf) for path, leaf in symbol.leaves.items()}
            return symbol.resolved().build(leaves, Copies(structures.argument, {}).build)[0]
        if isinstance(symbol, FileConstant):
            return self.run.constants[symbol.name]
        if isinstance(symbol, Library) and symbol.name in _CONSTANTS:
            return symbol.load()
        if isinstance(symbol, Record):
            return symbol._holding(map(self.resolve, symbol))
        return tuple(map(self.resolve, symbol)) if type(symbol) is tuple else symbol

    def attribute(self, value: Any, name: str) -> Any:
        if _is_stand_in(value):
            from kernelctl.reference.user_classes import attribute

            return attribute(value, name)
        if isinstance(value, Library):
            return self.resolve(Library(f"{value.name}.{name}"))
        if hasattr(type(value), "is_random"):
            return partial(value.call, name)
        if isinstance(value, Namespace):
            return self.resolve(value.members.get(name))
        if isinstance(value, Mapped):
            return mapped.attribute_of(value, name)
        return attribute_of(value, name)

    def joined(self, node: Any, point: Point) -> dict[str, Any]:
        types = self.run.merges.get((self.path, position(node), point), {})
        return {name: kind_of(joined) for name, joined in types.items()}

    def keyed(self, node: Any, items: Iterable[Any]) -> Iterable[Any]:
        """The items of a prange, which may give each iteration its own random streams."""
        labels = self.joined(node, "draws")
        return self.run.draws.keyed(labels, items) if labels else items

    def call_site(self, node: ast.Call) -> Callable[[Any], Any]:
        last_symbol: Any = None
        last_function: Any = None
        has_callback = any(x.arg in CALLBACK_KEYWORDS for x in getattr(node, "keywords", ()))

        def runnable(symbol: Any) -> Any:
            nonlocal last_symbol, last_function
            if symbol is not last_symbol:
                last_symbol, last_function = symbol, self._runnable(symbol, node)
                if takes_callback(symbol) or (has_callback and type(symbol) is not ParsedFunction):
                    last_function = calling_back(symbol, last_function, self.call_site(node))
            return last_function

        return runnable

    def call_at(self, node: Any, callee: Any, arguments: Any, keywords: Mapping[str, Any]) -> Any:
        """A call that the source does not spell, such as that of an operator's method."""
        if not isinstance(callee, ParsedFunction):
            return self._runnable(callee, node)(*arguments, **keywords)
        if (key := (position(node), callee)) not in self._callees:
            self._callees[key] = self._runnable(callee, node)
        result = self._callees[key](*arguments, **keywords)
        kind = self.joined(node, "value").get(VALUE)
        return merge(result, kind) if isinstance(result, FLOATS) else result

    def _runnable(self, symbol: Any, node: ast.Call) -> Callable[..., Any]:
        if raised := exception_class(symbol):
            return raised
        if isinstance(symbol, Library) and symbol.name in ATOMICS:
            return partial(self.memory.atomic, symbol.load())
        if is_random(symbol):
            is_numba = self.function.dialect.name == "numba"
            return self.run.draws.function(symbol.name, is_numba, str(position(node)))
        if isinstance(symbol, Library):
            return function_named(symbol.name)
        if isinstance(symbol, Mapped | mapped.Method):
            decided = self.run.merges.get((self.path, position(node), "call"), {})
            decided = decided or self.run.merges[(), position(symbol.function.tree), "call"]
            return mapped.runnable(symbol, lambda x: self._runnable(x, node), decided, self.memory)
        if isinstance(symbol, ParsedFunction):
            run, place = self.run, position(node)
            called: Any = run.merges.get((self.path, place, "call"), {}).get(VALUE)
            path = called or (*self.path, place)
            inlining = run.functions.get(path)
            if inlining is None or inlining.function is not symbol:
                inlining = Inlining(run, symbol, path, {})
            if called:
                run.functions[path] = inlining
            body = inlining.call_as_kernel if symbol.declaration else inlining.body
            for size in symbol.cache_size:
                body = run.caches.setdefault(symbol, lru_cache(size)(body))
            is_alike = symbol.dialect.name == self.function.dialect.name
            return body if is_alike else _numba().across_dialects(symbol, body)
        if isinstance(symbol, type) and (symbol in WEAK or np.generic in symbol.mro()):
            return cast_to(symbol)
        if isinstance(symbol, np.dtype):
            return cast_to(symbol.type)
        return symbol  # a method that `attribute_of` gave

    def call_as_kernel(self, *arguments: Any, **keywords: Any) -> Any:
        assert self.function.declaration is not None
        parameters = self.function.declaration.signature.parameters
        bound = signature(self.body).bind(*arguments, **keywords)
        bound.apply_defaults()
        outer, self.sizes = self.sizes, _solve(parameters, bound.arguments)
        self._bind_outer_names()
        values = {x.name: typed(bound.arguments[x.name], x.type) for x in parameters}
        result = self.call_by_name(values)
        self.sizes = outer  # of a call that is still running, if this one was recursive
        self._bind_outer_names()
        return result

    def call_by_name(self, values: dict[str, Any]) -> Any:
        assert self.function.declaration is not None
        arguments = self.function.tree.args
        positional = [values.pop(x.arg) for x in (*arguments.posonlyargs, *arguments.args)]
        positional += values.pop(arguments.vararg.arg) if arguments.vararg else ()
        result = self.body(*positional, **values)
        returns = self.function.declaration.returns
        return typed(result, returns) if returns else result


_CONSTANTS = frozenset(
    [f"math.{name}" for name in ("pi", "e", "tau", "inf", "nan")]
    + [f"numpy.{name}" for name in ("pi", "e", "euler_gamma", "inf", "nan", "newaxis")]
    + [f"cmath.{name}" for name in ("pi", "e", "tau", "inf", "nan", "infj", "nanj")]
    + ["numpy.mgrid", "numpy.ogrid", "numpy.r_", "numpy.c_", "numpy.s_"]
)
