"""Cuts a failing case down while it still fails in the same way."""

import ast
import re
import time

from tests.fuzz.program import HEADER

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
    tree = ast.parse(source.removeprefix(HEADER))
    for arguments in (x.args for x in tree.body):
        for argument in arguments.args:  # out of reach of the edits
            text = argument.annotation and ast.unparse(argument.annotation)
            argument.annotation = text and ast.Name(text)
    for container, key, new in list(edits(tree)):
        old = container.copy()
        container[key] = new
        yield f"{HEADER}\n\n{ast.unparse(tree)}\n"
        container.clear()
        (container.extend if isinstance(container, list) else container.update)(old)


def without_unused_parameters(case):
    tree = ast.parse(case.source.removeprefix(HEADER))
    function = tree.body[-1]
    used = set(re.findall(r"\w+", ast.unparse(function.body)))
    used |= set(case.inputs[0].overlap or ())
    arrays = [array for array in case.arrays if array.name in used]
    solved = {axis.dimension for array in arrays for axis in array.axes}
    used |= {f"along_{name}" for name in used - solved}
    function.args.args = [argument for argument in function.args.args if argument.arg in used]
    return case._replace(
        source=f"{HEADER}\n\n{ast.unparse(tree)}\n",
        arrays=tuple(array for array in case.arrays if array.name in used),
        scalars=tuple(scalar for scalar in case.scalars if scalar.name in used),
    )


def simpler_runs(case):
    (inputs,), (settings,) = case.inputs, case.settings
    for key in settings:
        yield case._replace(settings=({k: v for k, v in settings.items() if k != key},))
    changes = [{"overlap": None}] * bool(inputs.overlap)
    for name in inputs.layouts:
        changes.append({"layouts": {k: v for k, v in inputs.layouts.items() if k != name}})
    for name, size in inputs.sizes.items():
        smaller = sorted({1, size // 8, size // 2, size * 3 // 4} - {0, size})
        changes += [{"sizes": inputs.sizes | {name: new}} for new in smaller if new < size]
    yield from (case._replace(inputs=(inputs._replace(**change),)) for change in changes)


def _editing(edits):
    return lambda case: (case._replace(source=text) for text in edited_sources(case.source, edits))


def shrink(case, still_fails, seconds):
    """`case` has one run. Gives the smallest case found in the time."""
    deadline = time.monotonic() + seconds
    strategies = simpler_runs, _editing(statement_edits), _editing(expression_edits)
    before = None
    while case != before:
        before = case
        for strategy in strategies:
            # After a success, carry on from the same position in the new case.
            skip = 0
            while time.monotonic() < deadline and (rest := list(strategy(case))[skip:]):
                for candidate in rest:
                    if time.monotonic() < deadline and still_fails(candidate):
                        case = candidate
                        break
                    skip += 1
    lean = without_unused_parameters(case)
    return lean if still_fails(lean) else case
