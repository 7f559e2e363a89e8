"""Cuts a failing case down while it still fails in the same way."""

import ast
import re

from tests.fuzz.cases import Build, parameters_of

_BLOCKS = ("body", "orelse")


def statement_edits(tree):
    """Each is (list, slice, replacement). Outer statements come first, as they remove the most."""
    for node in ast.walk(tree):
        for block in (getattr(node, name, None) for name in _BLOCKS):
            for index, statement in reversed(list(enumerate(block if type(block) is list else []))):
                here = slice(index, index + 1)
                if getattr(statement, "name", None) == "fuzzed" or type(statement) is ast.Pass:
                    continue
                yield block, here, [] if len(block) > 1 or block is not node.body else [ast.Pass()]
                if isinstance(statement, ast.If | ast.While):
                    inner = statement.body, statement.orelse
                    yield from ((block, here, part) for part in inner if part)


def simpler(node):
    match node:
        case ast.BinOp(left, _, right) | ast.IfExp(_, left, right):
            yield from (left, right)
        case ast.BoolOp(_, values) | ast.Tuple(values):
            yield from values
        case ast.UnaryOp(_, operand):
            yield operand
        case ast.Call(ast.Name("range" | "prange" | "enumerate") as function, arguments):
            if len(arguments) > 1:
                yield ast.Call(function, arguments[1:2], [])
            return
        case ast.Call(_, arguments):
            yield from arguments
        case ast.Constant():
            return
    yield ast.Constant(1)


def expression_edits(tree):
    for node in ast.walk(tree):
        for field, value in ast.iter_fields(node):
            if field in ("annotation", "func", "target", "targets") or isinstance(
                node, ast.Attribute
            ):
                continue
            if isinstance(value, ast.expr):
                yield from ((vars(node), field, new) for new in simpler(value))
            elif isinstance(value, list):
                for index, item in enumerate(value):
                    if isinstance(item, ast.expr):
                        yield from ((value, index, new) for new in simpler(item))


def edited_sources(source, edits):
    tree = ast.parse(source)
    for arguments in (x.args for x in tree.body):
        for argument in arguments.args:  # out of reach of the edits
            text = argument.annotation and ast.unparse(argument.annotation)
            argument.annotation = text and ast.Name(text)
    for container, key, new in list(edits(tree)):
        old = container.copy()
        container[key] = new
        yield ast.unparse(tree)
        container.clear()
        (container.extend if isinstance(container, list) else container.update)(old)


def without_unused_parameters(case):
    """Keeps an array for each dimension that the body reads."""
    tree = ast.parse(case.source)
    function = tree.body[-1]
    used = set(re.findall(r"\w+", ast.unparse(function.body)))
    used |= {name for inputs in case.inputs for name in inputs.overlap}
    arrays = [array for array in parameters_of(case.source)[0] if array.name in used]
    solved = {axis.dimension for array in arrays for axis in array.axes}
    used |= {f"along_{name}" for name in used - solved}
    function.args.args = [argument for argument in function.args.args if argument.arg in used]
    return case._replace(source=ast.unparse(tree))


def _without_each(record, field):
    values = getattr(record, field)
    return [{field: {k: v for k, v in values.items() if k != key}} for key in values]


def simpler_runs(case):
    (inputs,), (build,) = case.inputs, case.builds
    plain = Build()._asdict()
    changes = [{key: value} for key, value in plain.items() if getattr(build, key) != value]
    for change in changes + _without_each(build, "settings"):
        yield case._replace(builds=(build._replace(**change),))
    changes = [{"overlap": ()}] * bool(inputs.overlap)
    changes += _without_each(inputs, "layouts") + _without_each(inputs, "scalars")
    for name, size in inputs.sizes.items():
        smaller = sorted({1, size // 8, size // 2, size * 3 // 4} - {0, size})
        changes += [{"sizes": inputs.sizes | {name: new}} for new in smaller if new < size]
    yield from (case._replace(inputs=(inputs._replace(**change),)) for change in changes)


def _editing(edits):
    return lambda case: (case._replace(source=text) for text in edited_sources(case.source, edits))


def shrink(case, still_fails, steps):
    """`case` has one run. Gives the smallest case found among so many candidates."""
    strategies = _editing(statement_edits), simpler_runs, _editing(expression_edits)
    before = None
    while case != before:
        before = case
        for strategy in strategies:
            # After a success, carry on from the same position in the new case.
            skip = 0
            while steps > 0 and (rest := list(strategy(case))[skip:][:steps]):
                for candidate in rest:
                    steps -= 1
                    if still_fails(candidate):
                        case = candidate
                        break
                    skip += 1
    lean = without_unused_parameters(case)
    return lean if still_fails(lean) else case
