"""Union splitting: code that uses a union is lowered once for each alternative.

    x: i64[:] or f64[:]              if x_is_i64:
    for i in range(n):         ->        for i in range(n): total += x_i64[i]
        total += x[i]                else:
                                         for i in range(n): total += x_f64[i]

So no other rule meets a union as an operand. The unit is the largest that the budget allows: a loop
that leaves the variable alone, so that each copy keeps its lanes; a simple statement or a test, so
that array operations still fuse; or else one operation, whose other operands are evaluated once.
"""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from kernelctl.errors import CompileError
from kernelctl.frontend.context import Context, Split, Unreachable, Visit
from kernelctl.frontend.inference.branching import emit_exit
from kernelctl.frontend.inference.declarations import declared_type
from kernelctl.frontend.inference.joining import Merge, merged_type
from kernelctl.frontend.inference.merges import MergedType, MergeTypes
from kernelctl.frontend.inference.unions import (
    Alternative,
    holding,
    is_union,
    possible,
    union_in,
    union_of,
)
from kernelctl.frontend.lowering.misuse import fault_instead
from kernelctl.frontend.scalars.numbers import any_of, both, negation
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.scopes import all_nodes
from kernelctl.frontend.state import Draft, Edge, Variables
from kernelctl.frontend.values import (
    UNSET,
    Accumulator,
    Instance,
    Iteration,
    Scalar,
    Static,
    Unreadable,
    Value,
    View,
    describe,
)
from kernelctl.ir import build
from kernelctl.ir.nodes import Check, If

_MAX_COPIES = 8  # of one statement, by splits that could as well have been of single operations
_MAX_COPIED_NODES = 4000  # of syntax, in all the copies of a loop
_SIMPLE = (ast.Assign, ast.AugAssign, ast.AnnAssign, ast.Expr, ast.Return)
_KEEPING = (
    ast.Yield,
    ast.Tuple,
    ast.List,
    ast.IfExp,
    ast.BoolOp,
    ast.Expr,
    ast.Yield,
    ast.NamedExpr,
)
_HINT = "assign it to a variable first, or test which it is with 'is None' or isinstance"


class _Path(NamedTuple):
    option: Alternative
    draft: Draft
    edge: Edge | None  # None if it does not go on
    result: Any
    merges: MergeTypes
    misuses: list[CompileError]


@contextmanager
def _copy_for(context: Context, value: Value, count: int) -> Iterator[MergeTypes]:
    """Each copy infers its own types, under a path of its own. Gives them under the plain path."""
    frame, start = context.frame, len(context.merges)
    number = context.loop_types.setdefault(("copy", describe(value)), len(context.loop_types))
    path, copies = frame.path, context.copies
    frame.path = own = (*path, (-1, number, None, None))
    context.copies *= count
    found: MergeTypes = {}
    try:
        yield found
    finally:
        frame.path, context.copies = path, copies
    for inner, place, point in list(islice(context.merges, start, None)):
        if inner[: len(own)] == own:
            types = context.merges.pop((inner, place, point))
            found[(*path, *inner[len(own) :]), place, point] = types


def _keep_common_merges(context: Context, paths: Sequence[_Path]) -> None:
    """The reference has one copy, so it converts only where all the copies do alike."""
    for key in dict.fromkeys(key for path in paths for key in path.merges):
        first, *rest = (path.merges[key] for path in paths if key in path.merges)
        common = {x: y for x, y in first.items() if all(z.get(x) == y for z in rest)}
        context.merges[key] = common


def _narrowed(variables: Variables, union: Value, value: Value) -> Variables:
    return {x: holding(y, value) for x, y in variables.items() if union_in(y) is union}


def for_each(
    context: Context, union: Value, lower: Callable[[Value], Any], is_statement: bool = False
) -> Any:
    """`lower` for each alternative, and merge the results and the variables that it sets."""
    options, before = possible(union), context.variables
    if not is_union(union):
        return lower(union)
    merge, paths, starts = Merge.starting(context), [], []
    for option in options:
        starts.append(before | _narrowed(before, union, option.value))
        context.variables, context.reachable = dict(starts[-1]), True
        result, misuses = None, len(context.misuses)
        with context.into([]) as draft, _copy_for(context, option.value, len(options)) as merges:
            try:
                result = context.settled(lower(option.value))
            except Unreachable:
                context.reachable = False
            edge = context.edge() if context.reachable else None
        paths.append(_Path(option, draft, edge, result, merges, context.misuses[misuses:]))
    _keep_common_merges(context, paths)
    _require_some_use(context, paths)
    going = [path for path in paths if path.edge]
    _emit_paths(context, going, [path for path in paths if not path.edge])
    context.variables, context.reachable = before, bool(going) or not is_statement
    if not going:
        raise Unreachable
    changed = {
        name: None
        for path, start in zip(paths, starts, strict=True)
        for name, binding in (path.edge.variables.items() if path.edge else ())
        if binding is not start.get(name)
    }
    if is_statement and len(going) < len(paths):
        before.update(_narrowed(before, union, union_of(path.option for path in going)))
    _merge_variables(context, merge, going, list(changed), is_statement)
    return going[0].result if len(going) == 1 else _merged_result(context, merge, going)


def with_operand(
    context: Context, node: ast.AST, lower: Callable[[Value], Any], value: Value
) -> Any:
    """`lower` an alternative as an operand of `node`, so that a misuse of it becomes a fault."""

    def rule(context: Context, node: ast.AST) -> Any:
        context.visiting.operands.append((None, value))
        return lower(value)

    return context.visit(node, rule)


def _require_some_use(context: Context, paths: Sequence[_Path]) -> None:
    """What is wrong for every alternative, of every union around, is a mistake in the kernel."""
    del context.misuses[len(context.misuses) - sum(len(path.misuses) for path in paths) :]
    for error in paths[-1].misuses:
        if all(any(x.span == error.span for x in path.misuses) for path in paths):
            (context.misuses if context.copies > 1 else context.postponed).append(error)


def _emit_paths(context: Context, going: Sequence[_Path], ending: Sequence[_Path]) -> None:
    last = (going or ending)[-1]
    for path in (x for x in ending if x is not last):
        emit_exit(context, path.option.flag, path.draft)
    rest = last.draft
    for path in reversed(going[:-1]):
        rest = [If(path.option.flag, path.draft, rest, context.span)]
    context.draft += rest


def _merge_variables(
    context: Context, merge: Merge, going: Sequence[_Path], names: list[str], is_statement: bool
) -> None:
    edges = [path.edge for path in going if path.edge]
    types: dict[str, MergedType] = {}
    node = context.node
    for name in names:
        bindings = [edge.variables.get(name, UNSET) for edge in edges]
        is_dead = isinstance(node, ast.For | ast.While) and not (
            context.flow.is_live_after(node, name) or name not in context.flow.changed(node)
        )
        if len(edges) == 1 or isinstance(bindings[0], Accumulator):
            context.variables[name] = bindings[0]
        elif is_dead and is_statement:
            context.variables.pop(name, None)
        else:
            drafts = [edge.draft for edge in edges]
            context.variables[name], join = merge.value(context, drafts, bindings, name, True)
            types[name] = None if join.problem else merged_type(join.form)
    if is_statement:
        context.record(node, "exit", types)


def _merged_result(context: Context, merge: Merge, going: Sequence[_Path]) -> Any:
    results = [path.result for path in going]
    if all(x is None for x in results):
        return None
    if not all(isinstance(x, Value) and not isinstance(x, Iteration) for x in results):
        kinds = " or ".join(describe(path.option.value) for path in going)
        raise context.error(f"this cannot be compiled for a value that is {kinds}", _HINT)
    drafts = [path.edge.draft for path in going if path.edge]
    result, _ = merge.value(context, drafts, results, build.TEMPORARY)
    if isinstance(result, Unreadable):
        raise context.error(f"this value {result.problem}", result.hint)
    is_new = type(result) is Scalar and all(result.expression != x.expression for x in results)
    if is_new and type(result) is Scalar and result.element.is_bool:
        answers = (both(x.option.flag, x.result.expression) for x in going)
        context.conditions[result.expression] = any_of(answers)
    return result


def _keeps_whole(context: Context, parent: ast.AST, node: ast.AST) -> bool:
    """Whether the syntax only stores the value of its operand `node`, or tests which it is."""
    match parent:
        case ast.Assign(targets, value):
            is_item = node in getattr(value, "elts", ())
            return is_item or (node is value and all(_is_plain_name(context, x) for x in targets))
        case ast.AnnAssign(target) | ast.NamedExpr(target):
            return _is_plain_name(context, target)
        case ast.Return():
            declaration = context.frame.function.declaration
            return not declaration or declaration.returns is None
        case ast.Compare(_, [ast.Is() | ast.IsNot()]) | ast.UnaryOp(ast.Not()):
            return True
    return isinstance(parent, _KEEPING)


def _is_plain_name(context: Context, target: ast.expr) -> bool:
    return isinstance(target, ast.Name) and not declared_type(context, target.id)


def _takes_unions(callee: Any) -> bool:
    """A plain helper and a user's class pass a union on. NumPy, a cast and a kernel do not."""
    symbol = callee.symbol if isinstance(callee, Static) else None
    if isinstance(symbol, ParsedFunction):
        return not symbol.declaration
    return isinstance(callee, Instance) and callee.cls.holds_unions


def offer(context: Context, node: ast.expr, value: Instance) -> Value | None:
    """Raise Split if the operand is a union that the rule around it cannot take.

    Where the rule cannot be applied again, an optional gives its value instead.
    """
    visit = context.visiting
    if not is_union(value) or visit.draft is not context.draft or visit.frame is not context.frame:
        return None
    if isinstance(visit.node, ast.Call) and visit.operands and node is not visit.node.func:
        first, callee = visit.operands[0]
        if first is visit.node.func and _takes_unions(callee):
            return None
    if is_union(context.rules.value(context, value)) and not _keeps_whole(
        context, visit.node, node
    ):
        if not _would_read_again(context, visit):
            raise Split(value)
        if present := _not_none(context, value, Scalar | View):
            return present
        message = f"this operand is {describe(value)}, and evaluating it changes an array"
        raise context.error(message, _HINT, node)
    return None


def _would_read_again(context: Context, visit: Visit) -> bool:
    """Whether the rule has read arrays that its last operand may then have changed."""
    match visit.node:
        case ast.BinOp(ast.BinOp()) | ast.AugAssign(ast.Subscript() | ast.Attribute()):
            has_read = any(isinstance(value, View) for _, value in visit.operands[:-1])
            return has_read and any(context.effects[visit.effects :])
    return False


def split_operation(context: Context, visit: Visit, rule: Callable[..., Any], union: Value) -> Any:
    """Apply a rule again for each alternative of its last operand, with the operands so far."""
    *earlier, (node, _) = visit.operands
    earlier = [(operand, context.settled(value)) for operand, value in earlier]

    def lower(value: Value) -> Any:
        return context.visit(visit.node, rule, [*earlier, (node, value)])

    return for_each(context, union, lower, isinstance(visit.node, ast.stmt))


def _operands(parent: ast.AST) -> Iterator[ast.AST]:
    """With the items of a tuple or a list that is written out, as a shape is."""
    for node in ast.iter_child_nodes(parent):
        is_spread = isinstance(node, ast.Tuple | ast.List) and isinstance(parent, ast.Call)
        yield from _operands(node) if is_spread or isinstance(node, ast.keyword) else [node]


def _unions_used(context: Context, root: ast.AST, is_loop: bool) -> Iterator[tuple[str, Value]]:
    """The variables that hold unions, and are operands somewhere in `root`."""
    for parent in all_nodes(root):
        for node in _operands(parent):
            if type(node) is ast.Name and (union := union_in(context.variables.get(node.id))):
                is_read = type(node.ctx) is ast.Load or type(parent) is ast.AugAssign
                is_kept = type(parent) is ast.keyword or _keeps_whole(context, parent, node)
                if type(parent) is ast.Call and node is not parent.func:
                    is_kept = _takes_unions(_callee(context, parent.func))
                if is_read and (is_loop or not is_kept):
                    yield node.id, union


def _callee(context: Context, node: ast.expr) -> Any:
    if not isinstance(node, ast.Name):
        return None
    return context.variables.get(node.id) or Static(context.frame.function.names.get(node.id))


def _is_invariant(context: Context, loop: ast.For | ast.While, name: str, union: Value) -> bool:
    statements = context.flow.assigned(loop).get(name, ())
    in_place = all(isinstance(x.value, View | Static) for x in possible(union))
    return all(in_place and type(x) is ast.AugAssign for x in statements)


def split(context: Context, node: Any, lower: Callable[[], Any]) -> Any:
    """`lower` a statement or a test, once for each alternative of the variables that it uses."""
    is_loop = isinstance(node, ast.For | ast.While)
    is_unit = is_loop or isinstance(node, (*_SIMPLE, ast.expr))
    if not (is_unit and any(map(union_in, context.variables.values()))):
        return lower()
    if any(type(x) in (ast.Yield, ast.YieldFrom) for x in all_nodes(node)):
        return lower()  # a copy would have the consumer's body in it too
    for name, binding in list(context.variables.items()):
        if (held := union_in(binding)) and (own := context.rules.value(context, held)) is not held:
            context.variables[name] = holding(binding, own)
    for name, union in _unions_used(context, node, is_loop):
        copies = context.copies * len(possible(union))
        is_target = isinstance(node, ast.AugAssign) and getattr(node.target, "id", None) == name
        if (copies > _MAX_COPIES and not is_target) or (
            is_loop and not _is_invariant(context, node, name, union)
        ):
            continue
        outer, context.node = context.node, node
        try:
            if is_loop and copies * len(all_nodes(node)) > _MAX_COPIED_NODES:
                continue
            if is_loop and not context.frame.library_call:
                message = f"this loop is compiled for each type of {name!r}: {describe(union)}"
                context.remark("types", message, "give it one type before the loop, for less code")
            again = partial(split, context, node, lower)
            return for_each(context, union, lambda _: again(), isinstance(node, ast.stmt))  # noqa: B023
        finally:
            context.node = outer
    return lower()


def split_statement(context: Context, node: ast.stmt) -> None:
    split(context, node, partial(context.visit, node))


def recover(context: Context, visit: Visit, rule: Callable[..., Any], problem: Exception) -> Any:
    """What a rule gives after all, once it has met a union or an operand of the wrong kind."""
    if isinstance(problem, Split):
        return split_operation(context, visit, rule, problem.union)
    assert isinstance(problem, CompileError)
    return fault_instead(context, visit, problem)


def _not_none(context: Context, value: Value, kind: Any = Scalar) -> Any:
    """What an optional of that kind holds, with a fault for None, as in an item of a shape."""
    match possible(value):
        case [Alternative(is_none, Static(None)), Alternative(_, held)] if isinstance(held, kind):
            site = context.site("raise", "TypeError: expected a number, not None", "TypeError")
            context.emit(Check(negation(is_none), site, (), context.span))
            return held
    return None


RULES: dict[type, Callable[..., Any]] = {
    ast.stmt: split_statement,
    Instance: offer,
    Split: recover,
    float: _not_none,
}
