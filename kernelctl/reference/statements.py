"""Rewrites statements: joined types at merges, checked stores, and watched loops."""

import ast
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import count
from operator import delitem
from typing import Any, NamedTuple

import numpy as np

from kernelctl.errors import Span
from kernelctl.frontend.inference.declarations import declarations
from kernelctl.frontend.inference.merges import Point
from kernelctl.frontend.source.scopes import assignment, function_def, store
from kernelctl.frontend.source.symbols import PRANGE, Library
from kernelctl.reference import containers, exceptions, patterns
from kernelctl.reference.conversions import NUMPY_FLOATS, UNSET, declared, kind_of, merge
from kernelctl.reference.expressions import (
    OPERATORS,
    Inlining,
    placed,
    variable,
)
from kernelctl.reference.library import function_named
from kernelctl.reference.memory import WatchedMemory
from kernelctl.reference.races import WRITE
from kernelctl.reference.scopes import ScopeTranslator

Statements = list[ast.stmt]
Loop = ast.For | ast.While

_PYTHON_EXTREMES = (Library("builtins.min"), Library("builtins.max"))
_NUMPY_EXTREMES = tuple(Library(f"numpy.{x}") for x in ("minimum", "maximum", "fmin", "fmax"))
# Updates of one kind may hit the same element.
_UPDATES: dict[Any, str] = {
    **dict.fromkeys([ast.Add, ast.Sub], "adds to"),
    ast.Mult: "multiplies",
    ast.BitAnd: "applies & to",
    ast.BitOr: "applies | to",
    ast.BitXor: "applies ^ to",
    **{extreme: f"applies {extreme} to" for extreme in _PYTHON_EXTREMES + _NUMPY_EXTREMES},
}


class Options(NamedTuple):
    wide: bool  # f32 reductions in a prange accumulate in f64
    wide_everywhere: bool  # and those in other loops
    tick: Callable[[], None] | None  # called at every call and every iteration
    watch_arrays: bool = False  # operations on whole arrays are searched for races
    reached: dict[Span, bool] | None = None  # gains each statement, and whether it has run
    safe_loops: Collection[Span] = ()  # the pranges whose conflicts are no races


def _widen(value: Any) -> Any:
    return np.float64(value) if isinstance(value, NUMPY_FLOATS) else value


def _narrow(value: Any, before: Any) -> Any:
    is_narrow = isinstance(before, NUMPY_FLOATS) and before.itemsize < 8
    return type(before)(value) if is_narrow else value


def _names_in(target: ast.expr) -> set[str]:
    return {x.id for x in ast.walk(target) if type(x) is ast.Name and type(x.ctx) is ast.Store}


class Translator(ScopeTranslator):
    def __init__(self, inlining: Inlining, options: Options) -> None:
        super().__init__(inlining, options.watch_arrays)
        self.options = options
        self.memory = inlining.memory
        self.watched = isinstance(self.memory, WatchedMemory)
        self._temporaries = (f"<temporary {number}>" for number in count())
        self.ticker = options.tick
        self.start_function()

    def start_function(self) -> None:
        super().start_function()
        self._loops: list[Loop] = []
        self._declared = {name: kind_of(type) for name, type, _ in declarations(self.function)}
        self._widened: set[str] = set()
        self._folded: set[str] = set()  # by min or max, in a prange

    def module(self) -> ast.Module:
        """Defines the function as "<function>", without its annotations and defaults."""
        old = self.function.tree
        tree = function_def(
            "<function>", self.signature(old.args, with_defaults=False), self.body()
        )
        return ast.fix_missing_locations(ast.Module([placed(tree, old)], []))

    def body(self) -> Statements:
        function = self.function
        unset = sorted(function.bound_names - function.parameter_names)
        self.maybe_unset.update(unset)
        body = [assignment(name, self.embed(UNSET)) for name in unset]
        return [*body, *self.tick(function.tree), *self.block(function.tree.body)]

    def block(self, statements: Statements) -> Statements:
        result: Statements = []
        unset = self.maybe_unset
        for statement in statements:
            if (reached := self.options.reached) is not None:
                reached.setdefault(span := self.function.span(statement), False)
                mark = ast.Expr(self.call(statement, reached.__setitem__, span, True))
                result.append(placed(mark, statement))
            new = self.visit(statement)
            result += (placed(x, statement) for x in ([new] if isinstance(new, ast.stmt) else new))
            if isinstance(statement, ast.Assign | ast.AugAssign | ast.AnnAssign):
                result += (placed(x, statement) for x in self.merges(statement, "exit"))
            if isinstance(statement, ast.Assign):
                self.maybe_unset = self.maybe_unset.difference(*map(_names_in, statement.targets))
        self.maybe_unset = unset
        return result

    def keep(self, value: ast.expr) -> tuple[ast.stmt, ast.expr]:
        name = next(self._temporaries)
        return assignment(name, value), variable(name)

    def merges(self, node: ast.stmt, point: Point) -> Iterator[ast.stmt]:
        for name, kind in self.inlining.joined(node, point).items():
            if kind is not None and name not in self._widened:
                yield assignment(name, self.call(node, merge, variable(name), kind))

    def assign(self, target: ast.expr, value: ast.expr) -> Iterator[ast.stmt]:
        if isinstance(target, ast.Name):
            kind = None if target.id in self._widened else self._declared.get(target.id)
            yield assignment(target.id, self.call(target, declared, value, kind) if kind else value)
        elif isinstance(target, ast.Subscript):
            yield ast.Expr(self.call(target, self.memory.store, value, *self.place(target)))
        elif isinstance(target, ast.Attribute):
            yield self.assign_attribute(target, self.visit(target.value), value)
        elif isinstance(target, ast.Tuple | ast.List):
            names = [next(self._temporaries) for _ in target.elts]
            items: list[ast.expr] = [store(name) for name in names]
            for k in (k for k, x in enumerate(target.elts) if type(x) is ast.Starred):
                items[k] = ast.Starred(items[k], ast.Store())
            value = self.call(target, self.memory.elements, value)
            yield ast.Assign([ast.Tuple(items, ast.Store())], value)
            for item, name in zip(target.elts, names, strict=True):
                inner = item.value if type(item) is ast.Starred else item
                yield from self.assign(inner, variable(name))
        else:
            yield ast.Expr(self.generic_visit(target))

    def assign_attribute(self, target: ast.Attribute, owner: ast.expr, value: ast.expr) -> ast.stmt:
        from kernelctl.reference.user_classes import assign_attribute

        return ast.Expr(self.call(target, assign_attribute, value, owner, target.attr))

    def update(
        self, target: ast.Subscript, kind: str, apply: Any, value: ast.expr, how: Any = None
    ) -> Statements:
        array, index, name = self.place(target)
        (keep_array, array), (keep_index, index) = self.keep(array), self.keep(index)
        old = self.call(target, self.memory.peek, array, index, name)
        step = self.call(
            target, how or self.memory.update, array, index, name, kind, apply, old, value
        )
        return [keep_array, keep_index, ast.Expr(step)]

    def accumulate(self, step: patterns.Accumulation) -> Statements | None:
        """An assignment that is a reduction or an update, where plain Python would not do."""
        target, combiner, value, swapped = step
        key = self.outer_value(combiner) if isinstance(combiner, ast.expr) else type(combiner)
        if not isinstance(key, Library | type) or key not in _UPDATES:
            return None
        apply = function_named(key.name) if isinstance(key, Library) else OPERATORS[key]
        if not (self.watched and isinstance(target, ast.Subscript)):
            return None
        if swapped and key in _PYTHON_EXTREMES:
            return self.update(target, _UPDATES[key], lambda a, b: apply(b, a), self.touched(value))
        return self.update(target, _UPDATES[key], apply, self.touched(value))

    def visit_Assign(self, node: ast.Assign) -> Iterable[ast.stmt]:
        if (fold := patterns.folding_call(node)) and fold[0] in self._folded:
            name, callee, others = fold[0], self.outer_value(fold[1]), map(self.visit, fold[2])
            if isinstance(callee, Library) and callee in _PYTHON_EXTREMES:
                # With the accumulator first, a NaN never wins.
                folded = self.call(node, function_named(callee.name), variable(name), *others)
                return [assignment(name, folded)]
        if (step := patterns.accumulation(node)) and (special := self.accumulate(step)):
            return special
        if len(node.targets) == 1:
            copies = isinstance(node.targets[0], ast.Subscript)
            return self.assign(
                node.targets[0], (self.touched if copies else self.visit)(node.value)
            )
        keep, value = self.keep(self.visit(node.value))
        return [keep, *(line for target in node.targets for line in self.assign(target, value))]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Iterable[ast.stmt]:
        if node.value is None:
            return [ast.Pass()]
        return self.visit_Assign(placed(ast.Assign([node.target], node.value), node))

    def visit_AugAssign(self, node: ast.AugAssign) -> Iterable[ast.stmt]:
        apply, value = OPERATORS[type(node.op)], self.touched(node.value)
        kind = _UPDATES.get(type(node.op), WRITE)
        if isinstance(node.target, ast.Subscript):
            return self.update(node.target, kind, apply, value, self.memory.augment)
        if isinstance(node.target, ast.Attribute):
            keep, owner = self.keep(self.visit(node.target.value))
            old = self.call(node.target, self.inlining.attribute, owner, node.target.attr)
            new = self.call(node, containers.in_place, apply, old, value)
            return [keep, self.assign_attribute(node.target, owner, new)]
        target = self.touched(node.target, kind)
        changed = self.call(node, containers.in_place, apply, target, value)
        return self.assign(node.target, changed)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        (statement,) = self.assign(node.target, self.visit(node.value))
        return placed(ast.NamedExpr(node.target, statement.value), node)  # type: ignore[attr-defined]

    def visit_Delete(self, node: Any) -> Iterator[ast.stmt]:
        for target in node.targets if type(node) is ast.Delete else node.elts:
            if isinstance(target, ast.Name):
                yield from (ast.Expr(self.visit(target)), assignment(target.id, self.embed(UNSET)))
            elif isinstance(target, ast.Subscript):
                yield ast.Expr(self.call(target, delitem, *self.place(target)[:2]))
            elif isinstance(target, ast.Tuple | ast.List):
                yield from self.visit_Delete(target)

    def visit_If(self, node: ast.If) -> Statements:
        branch = ast.If(self.visit(node.test), self.block(node.body), self.block(node.orelse))
        return [branch, *self.merges(node, "exit")]

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        message = [self.visit(node.msg)] if node.msg else []
        failure = ast.Expr(self.call(node, exceptions.fail, ast.unparse(node.test), *message))
        return ast.If(self.visit(node.test), [ast.Pass()], [failure])

    def visit_Raise(self, node: ast.Raise) -> ast.stmt:
        parts = [self.visit(part) for part in (node.exc, node.cause) if part]
        return ast.Expr(self.call(node, exceptions.throw, *parts)) if parts else ast.Raise()

    def visit_Try(self, node: ast.Try) -> Statements:
        """One handler takes every exception, and asks which clause Python would choose."""
        body, name = self.block(node.body), next(self._temporaries)
        classes = [self.visit(x.type) if x.type else self.embed(None) for x in node.handlers]
        choice: Statements = [ast.Raise()]
        for handler, kinds in zip(node.handlers[::-1], classes[::-1], strict=True):
            lines = [*self.merges(handler, "head"), *self.block(handler.body)]  # type: ignore[arg-type]
            if handler.name:
                error = self.call(handler, exceptions.as_python, variable(name))
                lines.insert(0, assignment(handler.name, error))
            test = self.call(handler, exceptions.matches, variable(name), kinds)
            choice = [ast.If(test, lines, choice)]
        if node.handlers:
            body = [ast.With([ast.withitem(self.call(node, exceptions.handling, *classes))], body)]
            anything = ast.ExceptHandler(self.embed(BaseException), name, choice)
            body = [ast.Try(body, [anything], self.block(node.orelse), [])]
        body += self.merges(node, "exit")
        if not node.finalbody:
            return body
        final = ast.If(self.call(node, exceptions.runs_finally), self.block(node.finalbody), [])
        return [ast.Try(body, [], [], [final])]

    def visit_Continue(self, node: ast.Continue) -> Statements:
        return [*self.merges(self._loops[-1], "head"), ast.Continue()]

    def tick(self, node: ast.stmt) -> Statements:
        return [ast.Expr(self.call(node, self.options.tick))] if self.options.tick else []

    def iteration(self, node: Loop, start: Iterable[ast.stmt] = ()) -> Statements:
        self._loops.append(node)
        body = [*self.tick(node), *start, *self.block(node.body), *self.merges(node, "head")]
        self._loops.pop()
        return body

    def around(self, node: Loop, parallel: bool, build: Callable[[], ast.stmt]) -> Statements:
        """The loop between its merges, with its sums widened if that is asked for."""
        before, after = list(self.merges(node, "head")), []
        outer = self._widened
        if self.options.wide and (parallel or self.options.wide_everywhere):
            names = [name for name in patterns.sums_and_products(node) if name not in outer]
            self._widened = outer.union(names)
            for name in names:
                keep, old = self.keep(variable(name))
                before += [keep, assignment(name, self.call(node, _widen, old))]
                after.append(assignment(name, self.call(node, _narrow, variable(name), old)))
        loop = build()
        self._widened = outer
        return [*before, loop, *after, *self.merges(node, "exit")]

    def visit_While(self, node: ast.While) -> Statements:
        def build() -> ast.stmt:
            return ast.While(self.visit(node.test), self.iteration(node), self.block(node.orelse))

        return self.around(node, False, build)

    def is_parallel(self, node: ast.expr) -> bool:
        callee = self.outer_value(node.func) if isinstance(node, ast.Call) else None
        return isinstance(callee, Library) and callee == PRANGE

    def iterable(self, node: ast.expr) -> ast.expr:
        """Arrays are read through `memory`, also inside `zip` and `enumerate`."""
        if isinstance(node, ast.Starred):
            return self.visit(node)
        callee = self.outer_value(node.func) if isinstance(node, ast.Call) else None
        if isinstance(node, ast.Call) and str(callee) in ("zip", "enumerate"):
            arguments, keywords = map(self.iterable, node.args), map(self.visit, node.keywords)
            return placed(ast.Call(self.callee(node), [*arguments], [*keywords]), node)
        return self.call(node, self.memory.elements, self.visit(node), ast.unparse(node))

    def visit_For(self, node: ast.For) -> Statements:
        parallel, items = self.is_parallel(node.iter), self.iterable(node.iter)
        if parallel:
            place = self.function.span(node)
            safe = ((span.file, span.line) for span in self.options.safe_loops)
            may_race = (place.file, place.line) not in safe
            target = ast.unparse(node.target)
            items = self.call(node.iter, self.memory.parallel, target, items, may_race)
        if self.inlining.joined(node, "draws"):
            items = self.call(node.iter, partial(self.inlining.keyed, node), items)
        keep, items = self.keep(items)

        def build() -> ast.stmt:
            unset, folded, item = self.maybe_unset, self._folded, next(self._temporaries)
            private = self.inlining.joined(node, "private")
            self.maybe_unset = unset.union(private) - _names_in(node.target)
            self._folded = folded.union(patterns.folded_by_calls(node) if parallel else ())
            start = [assignment(name, self.embed(UNSET)) for name in private]
            start += self.assign(node.target, self.merged(node, variable(item)))
            body = self.iteration(node, start)
            self.maybe_unset, self._folded = unset, folded
            return ast.For(store(item), items, body, self.block(node.orelse))

        return [keep, *self.around(node, parallel, build)]
