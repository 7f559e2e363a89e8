"""A 0-D array is lowered as a number. This refuses the uses that could observe the difference."""

import ast
from typing import Any

from kernelctl.frontend.arrays.overlap import share_memory
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.forms import note_stand_in
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.values import View
from kernelctl.ir.build import FALSE


def refuse_sharing(context: Context, node: ast.expr, source: View | None = None) -> None:
    """`node` gives a 0-D array: a view of one element of `source`, or else a new one."""
    note_stand_in(context, None)
    function = context.frame.function
    holder = _holder(function.tree, node)
    if holder is None or (isinstance(holder, ast.Return) and not context.frame.caller):
        return
    hint = "leave out the '...' to get a number" if source else "write x = x + 1, not x += 1"
    error = context.error("this is a 0-D array in NumPy, and may change while it is shared", hint)
    names: set[str] = set()
    if isinstance(holder, ast.Assign):
        names = {x.id for target in holder.targets for x in _items(target) if type(x) is ast.Name}
        if not names:
            return
        updated = _updated(function) & names
        if updated and (
            source or len(holder.targets) > 1 or _are_passed_on(function, updated, ast.Assign)
        ):
            raise error
    if source is None:
        return
    if isinstance(holder, ast.Call):
        callee = function.names.get(getattr(holder.func, "id", ""))
        if not isinstance(callee, ParsedFunction):
            return
        if _updated(callee) & callee.parameter_names:
            raise error

    path, outlives_call = (
        context.frame.path,
        not names or _are_passed_on(function, names, ast.Assign, ast.Return),
    )

    def guard(written: View) -> None:
        is_held = outlives_call or context.frame.path[: len(path)] == path
        if is_held and share_memory(context, source, written) != FALSE:
            raise error

    context.write_guards.append(guard)


def _items(node: ast.expr) -> list[ast.expr]:
    return [x for item in node.elts for x in _items(item)] if type(node) is ast.Tuple else [node]


def _holder(tree: ast.AST, node: ast.expr) -> ast.AST | None:
    """The assignment, return or call that takes the value as it is."""
    for parent in ast.walk(tree):
        if isinstance(parent, ast.Assign | ast.Return) and parent.value:
            given = [parent.value]
        elif isinstance(parent, ast.Call):
            given = [*parent.args, *(keyword.value for keyword in parent.keywords)]
        else:
            continue
        if any(node in _items(value) for value in given):
            return parent
    return None


def _updated(function: ParsedFunction) -> set[str]:
    updates = (x.target for x in ast.walk(function.tree) if isinstance(x, ast.AugAssign))
    return {target.id for target in updates if isinstance(target, ast.Name)}


def _are_passed_on(function: ParsedFunction, names: set[str], *kinds: type) -> bool:
    """Whether a statement of those kinds takes one of the names as it is, and not into an array."""
    statements: list[Any] = [x for x in ast.walk(function.tree) if isinstance(x, kinds)]
    values = (
        x.value for x in statements if type(getattr(x, "targets", [x])[0]) is not ast.Subscript
    )
    return any(type(x) is ast.Name and x.id in names for value in values for x in _items(value))
