"""Generic ways to read and rebuild statements, so that a pass names only those it cares about.

Each function that looks at a statement's fields names every kind, and mypy refuses a missing one.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import assert_never, assert_type, get_args

from kernelctl.ir.build import Names
from kernelctl.ir.nodes import (
    Allocate,
    Array,
    Assign,
    Atomic,
    Barrier,
    Block,
    Body,
    Call,
    Check,
    Declare,
    Exchange,
    Expression,
    For,
    If,
    Index,
    Lanes,
    Launch,
    Leave,
    Let,
    Load,
    Operation,
    Parallel,
    Poll,
    Print,
    Reduce,
    Return,
    Simple,
    Statement,
    Store,
    Table,
    Update,
    Variable,
    While,
)

Rewrite = Callable[[Expression], Expression]
_SIMPLE = frozenset(get_args(Simple))


def bodies(statement: Statement) -> tuple[Body, ...]:
    if type(statement) in _SIMPLE:  # the usual case, and far quicker than `isinstance`
        return ()
    if isinstance(statement, If):
        return statement.then, statement.otherwise
    if isinstance(statement, (For, While, Block, Parallel)):
        return (statement.body,)
    assert_type(statement, Simple)
    raise TypeError(f"not a statement: {statement!r}")


def walk(body: Iterable[Statement]) -> Iterator[Statement]:
    """Every statement in source order, each before those inside it."""
    return iter(_flatten(body))


def _flatten(body: Iterable[Statement]) -> list[Statement]:
    found: list[Statement] = []
    for statement in body:
        found.append(statement)
        if type(statement) not in _SIMPLE:
            inside = getattr(statement, "walked", None)
            if inside is None:
                inside = _flatten(chain(*bodies(statement)))
                object.__setattr__(statement, "walked", inside)
            found += inside
    return found


def contains(body: Iterable[Statement], *kinds: type) -> bool:
    return not frozenset(kinds).isdisjoint(map(type, walk(body)))


def defines(statement: Statement) -> tuple[Variable, ...]:
    if isinstance(statement, (Let, Load, Declare, For, Index, Allocate, Table, Exchange, Atomic)):
        return (statement.variable,)
    if isinstance(statement, (Assign, Store, If, Reduce, Check, Update, Leave, Block)):
        return ()
    if isinstance(statement, (While, Return, Print, Poll, Barrier, Launch)):
        return ()
    if isinstance(statement, Parallel):
        return statement.first, statement.end, statement.worker
    if isinstance(statement, Call):
        return statement.variables
    assert_never(statement)


def array_expressions(array: Array) -> tuple[Expression, ...]:
    return (array.base, array.offset, *array.strides, *array.shape)


def expressions(statement: Statement) -> tuple[Expression, ...]:
    """What the statement itself evaluates, apart from its bodies."""
    if isinstance(statement, Let):  # most are, and a pattern takes several times as long
        return (statement.value,)
    match statement:
        case Assign(_, value) | Reduce(_, _, value) | If(value):
            return (value,)
        case Load() | Store() | Update():
            found = [*array_expressions(statement.array), *statement.indices]
            if not isinstance(statement, Load):
                found.append(statement.value)
            if not isinstance(statement, Update) and (lanes := statement.lanes):
                found += [lanes.step, lanes.mask] if lanes.mask else [lanes.step]
            if isinstance(statement, Atomic) and statement.expected:
                found.append(statement.expected)
            return tuple(found)
        case Declare(_, initial):
            return (initial,) if initial else ()
        case Index(_, first, second) | For(_, first, second) | Parallel(_, _, _, first, second):
            return first, second
        case Check(condition, _, values):
            return (condition, *values)
        case Exchange(_, array, indices, expected, value):
            return (*array_expressions(array), *indices, expected, value)
        case Allocate(_, _, shape):
            return shape
        case Return(results):
            groups = (array_expressions(x) if isinstance(x, Array) else (x,) for x in results)
            return tuple(expression for group in groups for expression in group)
        case Call(_, _, arguments):
            arrays = (*statement.reads, *statement.writes)
            return (*arguments, *(x for array in arrays for x in array_expressions(array)))
        case Print(parts):
            return tuple(part for part in parts if not isinstance(part, str))
        case Launch(_, groups, arguments):
            return (groups, *arguments)
        case Table() | While() | Block() | Leave() | Poll() | Barrier():
            return ()
    assert_never(statement)


def variables_in(roots: Iterable[Expression]) -> Iterator[Variable]:
    """Every use of a variable, from left to right."""
    found: list[Variable] = []
    pending = list(roots)[::-1]
    while pending:
        expression = pending.pop()
        if type(expression) is Variable:
            found.append(expression)
        elif type(expression) is Operation:
            pending += expression.operands[::-1]
    return iter(found)


def applies(statement: Statement, operator: str) -> bool:
    """Whether one of the statement's own expressions has that operator in it."""
    pending = list(expressions(statement))
    for expression in pending:
        if isinstance(expression, Operation):
            if expression.operator == operator:
                return True
            pending += expression.operands
    return False


def reads(statement: Statement) -> Iterator[Variable]:
    return variables_in(expressions(statement))


def free_variables(body: Iterable[Statement]) -> list[Variable]:
    """Variables that `body` reads or sets but does not define, in order of first use."""
    defined: set[str] = set()
    found: dict[str, Variable] = {}
    for statement in walk(body):
        for variable in reads(statement):
            if variable.name not in defined:
                found[variable.name] = variable
        if type(statement) is Let:
            defined.add(statement.variable.name)
            continue
        if isinstance(statement, (Assign, Reduce)) and statement.variable.name not in defined:
            found[statement.variable.name] = statement.variable
        defined.update([variable.name for variable in defines(statement)])
    return list(found.values())


def changed_variables(body: Iterable[Statement]) -> list[Variable]:
    """Outer variables that `body` assigns or reduces."""
    declared: set[str] = set()
    found: dict[str, Variable] = {}
    for statement in walk(body):
        if type(statement) is Let:
            continue
        if type(statement) is Declare:
            declared.add(statement.variable.name)
        elif isinstance(statement, (Assign, Reduce)) and statement.variable.name not in declared:
            found[statement.variable.name] = statement.variable
    return list(found.values())


def escaping_labels(body: Iterable[Statement]) -> list[str]:
    """Labels of the blocks outside `body` that it can leave."""
    inside: set[str] = set()
    found: dict[str, None] = {}
    for statement in walk(body):
        if type(statement) is Block:
            inside.add(statement.label)
        elif type(statement) is Leave and statement.label not in inside:
            found[statement.label] = None
    return list(found)


def never_finishes(body: Body) -> bool:
    """Whether control is known not to reach the end of `body`."""
    last = body[-1] if body else None
    if isinstance(last, If):
        return never_finishes(last.then) and never_finishes(last.otherwise)
    return isinstance(last, (Leave, Return, While))


def names_for(body: Body, inputs: Iterable[Variable] = ()) -> Names:
    """A source of names that `body` and its `inputs` do not use yet."""
    statements = list(walk(body))
    labels = [statement.label for statement in statements if isinstance(statement, Block)]
    variables = [*inputs, *(v for statement in statements for v in defines(statement))]
    return Names([*labels, *(variable.name for variable in variables)])


def with_bodies(statement: Statement, change: Callable[[Body], Body]) -> Statement:
    """The statement with `change` applied to each body in it; the same object if none changed."""
    if type(statement) is If:
        then, otherwise = change(statement.then), change(statement.otherwise)
        if then is not statement.then or otherwise is not statement.otherwise:
            return If(statement.condition, then, otherwise, statement.span, statement.rare)
    elif inside := bodies(statement):
        (old,) = inside
        if (new := change(old)) is not old:
            fields = [
                new if x == "body" else getattr(statement, x) for x in statement.__match_args__
            ]
            return type(statement)(*fields)  # type: ignore[arg-type]
    return statement


def splice(body: Body, change: Callable[[Statement], Iterable[Statement] | None]) -> Body:
    """Replace statements of `body` itself. `change` gives None to keep one.

    The result is the same object if nothing changed, which lets the pipeline skip work.
    """
    result: list[Statement] = []
    for statement in body:
        replacement = change(statement)
        if replacement is None:
            result.append(statement)
        else:
            result += replacement
    return _unless_same(body, result)


def transform(body: Body, change: Callable[[Statement], Iterable[Statement] | None]) -> Body:
    """Like `splice` at every depth, from the inside out."""
    result: list[Statement] = []
    for statement in body:
        if type(statement) not in _SIMPLE:
            statement = with_bodies(statement, lambda inner: transform(inner, change))
        if (replacement := change(statement)) is None:
            result.append(statement)
        else:
            result += replacement
    return _unless_same(body, result)


def transform_outermost(
    body: Body, change: Callable[[Statement], Iterable[Statement] | None]
) -> Body:
    """Like `splice`, and looks inside each statement that `change` keeps."""
    result: list[Statement] = []
    for statement in body:
        if (replacement := change(statement)) is not None:
            result += replacement
        elif type(statement) in _SIMPLE:
            result.append(statement)
        else:
            result.append(with_bodies(statement, lambda inner: transform_outermost(inner, change)))
    return _unless_same(body, result)


def _unless_same(old: Body, statements: list[Statement]) -> Body:
    new = tuple(statements)
    return old if new == old else new


def rewrite_array(array: Array, change: Rewrite) -> Array:
    base = change(array.base)
    assert isinstance(base, Variable)
    shape, strides = tuple(map(change, array.shape)), tuple(map(change, array.strides))
    return Array(base, array.element, shape, strides, change(array.offset), array.bytewise)


def _rewrite_lanes(lanes: Lanes | None, change: Rewrite) -> Lanes | None:
    return lanes and Lanes(change(lanes.step), lanes.mask and change(lanes.mask))


def _same(variable: Variable) -> Variable:
    return variable


def with_expressions(
    statement: Statement, change: Rewrite, target: Callable[[Variable], Variable] = _same
) -> Statement:
    """The statement with `change` applied to its `expressions`, and `target` to what it sets."""
    if isinstance(statement, Let):
        return Let(target(statement.variable), change(statement.value), statement.span)
    match statement:
        case Declare(variable, initial, span, accurate):
            return Declare(target(variable), initial and change(initial), span, accurate)
        case Assign(variable, value, span):
            return Assign(target(variable), change(value), span)
        case Reduce(variable, operator, value, span, site):
            return Reduce(target(variable), operator, change(value), span, site)
        case Load(variable, array, indices, span, lanes):
            array, indices = rewrite_array(array, change), tuple(map(change, indices))
            return Load(target(variable), array, indices, span, _rewrite_lanes(lanes, change))
        case Store(array, indices, value, span, lanes, streaming):
            array, indices = rewrite_array(array, change), tuple(map(change, indices))
            lanes = _rewrite_lanes(lanes, change)
            return Store(array, indices, change(value), span, lanes, streaming)
        case Atomic(array, indices, operator, value, span, shared, spread, variable, expected):
            place = rewrite_array(array, change), tuple(map(change, indices))
            value, variable, expected = (
                change(value),
                target(variable),
                expected and change(expected),
            )
            return Atomic(*place, operator, value, span, shared, spread, variable, expected)
        case Update(array, indices, operator, value, span, shared, spread):
            array, indices = rewrite_array(array, change), tuple(map(change, indices))
            return Update(array, indices, operator, change(value), span, shared, spread)
        case Exchange(variable, array, indices, expected, value, span):
            array, indices = rewrite_array(array, change), tuple(map(change, indices))
            return Exchange(target(variable), array, indices, change(expected), change(value), span)
        case Index(variable, value, extent, wraps, site, span):
            return Index(target(variable), change(value), change(extent), wraps, site, span)
        case Check(condition, site, values, span):
            return Check(change(condition), site, tuple(map(change, values)), span)
        case If(condition, then, otherwise, span, rare):
            return If(change(condition), then, otherwise, span, rare)
        case For(variable, start, stop, body, parallel, span, step, schedule, origin):
            bounds = change(start), change(stop)
            return For(target(variable), *bounds, body, parallel, span, step, schedule, origin)
        case Allocate(variable, element, shape, site, span, cells, cyclic, zeroed):
            shape = tuple(map(change, shape))
            return Allocate(target(variable), element, shape, site, span, cells, cyclic, zeroed)
        case Table(variable, element, data, span):
            return Table(target(variable), element, data, span)
        case Return(results, span):
            new = (rewrite_array(x, change) if isinstance(x, Array) else change(x) for x in results)
            return Return(tuple(new), span)
        case Call(variables, callee, arguments, span, site, read, written, effects):
            read, written = (tuple(rewrite_array(x, change) for x in xs) for xs in (read, written))
            variables, arguments = tuple(map(target, variables)), tuple(map(change, arguments))
            return Call(variables, callee, arguments, span, site, read, written, effects)
        case Print(parts, span, tree):
            return Print(tuple(x if isinstance(x, str) else change(x) for x in parts), span, tree)
        case Parallel(first, end, worker, count, cost, body, span):
            ranges = target(first), target(end), target(worker)
            return Parallel(*ranges, change(count), change(cost), body, span)
        case Launch(function, groups, arguments, span):
            return Launch(function, change(groups), tuple(map(change, arguments)), span)
        case While() | Block() | Leave() | Poll() | Barrier():
            return statement
    assert_never(statement)


def substitute(expression: Expression, values: Mapping[str, Expression]) -> Expression:
    if type(expression) is Variable:
        return values.get(expression.name, expression)
    if type(expression) is Operation:
        operands = tuple([substitute(operand, values) for operand in expression.operands])
        return Operation(expression.operator, expression.type, operands, expression.detail)
    return expression


def clone(body: Body, names: Names, values: dict[str, Expression] | None = None) -> Body:
    """A copy that defines new names, with free variables replaced from `values`.

    `values` gains the new variable for each one that `body` defines.
    """
    mapping = {} if values is None else values
    labels: dict[str, str] = {}

    def target(variable: Variable) -> Variable:
        renamed = mapping.get(variable.name, variable)
        assert isinstance(renamed, Variable)
        return renamed

    def copy(statements: Body) -> Body:
        return tuple([copy_one(statement) for statement in statements])

    def copy_one(statement: Statement) -> Statement:
        if isinstance(statement, Block):
            labels[statement.label] = label = names.fresh(statement.label)
            return Block(label, copy(statement.body), statement.span)
        if isinstance(statement, Leave):
            return Leave(labels.get(statement.label, statement.label), statement.span)
        for old in defines(statement):
            mapping[old.name] = names.variable(old.type, old.name, old.mutable)
        statement = with_expressions(statement, lambda x: substitute(x, mapping), target)
        return with_bodies(statement, copy)

    return copy(body)
