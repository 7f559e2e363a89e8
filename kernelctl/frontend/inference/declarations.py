"""Local variables that an annotation such as `total: f64 = 0.0` gives a fixed type."""

import ast
from collections.abc import Iterator

from kernelctl.frontend.context import Context
from kernelctl.frontend.source.annotations import local_type
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.ir.signature import ScalarType


def declarations(function: ParsedFunction) -> Iterator[tuple[str, ScalarType, ast.stmt]]:
    """`int`, `float` and the like are ordinary type hints, and as in Python they change nothing."""
    for name, element in function.dialect.locals:
        yield name, ScalarType(element), function.tree
    for node in function.own_nodes if function.dialect.reads_annotations else ():
        if type(node) is ast.AnnAssign and type(node.target) is ast.Name:
            is_local = getattr(node.annotation, "id", None) in function.local_names
            declared = None if is_local else local_type(node.annotation, function.names)
            if declared and not declared.weak:
                yield node.target.id, declared, node


def declared_type(context: Context, name: str) -> ScalarType | None:
    function = context.frame.function
    if function not in context.declared:
        found: dict[str, ScalarType] = {}
        for variable, declared, node in declarations(function):
            if found.setdefault(variable, declared) != declared:
                message = f"{variable!r} is declared as both {found[variable]} and {declared}"
                raise context.error(message, "use two variables", node)
        context.declared[function] = found
    return context.declared[function].get(name)
