"""The small kernels that apply a mapped function for a call from Python.

    def wrapper(x, y, /, out=None):
        return mapped(x, y, out=out)

Their text is generated. Every node of it is placed on the `def` line of the user's function, so
that errors, remarks and listings point at something that the user wrote.
"""

import ast
from dataclasses import replace
from typing import Any

from kernelctl.frontend.source.locating import Earlier, give_source, parse_function
from kernelctl.frontend.source.parsing import ParsedFunction
from kernelctl.frontend.source.snapshot import KernelCode
from kernelctl.language import prange
from kernelctl.language.scalars import SCALAR_KINDS
from kernelctl.language.source import KernelSource, Mapped


class _WrapperCode(KernelCode):
    """The user's function is parsed only when the wrapper is, since that may raise."""

    def __init__(self, function: Any, text: str, home: KernelCode) -> None:
        super().__init__(None, function)
        self._text, self._home = text, home

    def outline(self) -> ParsedFunction:
        if not self.known_outline():
            home = self._home
            earlier = Earlier(home.lines, home.codes)
            own = home.pinned.function if home.pinned else parse_function(home.function, earlier)
            give_source(self.function, own.text, _placed(self._text, own))
        return super().outline()


def _placed(text: str, home: ParsedFunction) -> ast.FunctionDef:
    tree: Any = ast.parse(text).body[0]
    line, column = home.tree.lineno, home.tree.col_offset
    heading = "lambda" if home.name == "<lambda>" else f"def {home.name}"
    for node in ast.walk(tree):
        if isinstance(node, ast.stmt | ast.expr | ast.arg | ast.keyword):
            node.lineno, node.end_lineno = line, line
            node.col_offset, node.end_col_offset = column, column + len(heading.encode())
    tree.end_lineno = home.tree.end_lineno
    return tree


def wrapper_source(home: KernelSource, mapped: Mapped, parameters: str, body: str) -> KernelSource:
    """`body` may name `_mapped`, NumPy as `_np`, `_prange`, and types such as `_f32`."""
    import numpy

    names = {**SCALAR_KINDS, "mapped": mapped, "np": numpy, "prange": prange}
    scope = {f"_{name}": value for name, value in names.items()}
    name = mapped.name if mapped.name.isidentifier() else "wrapper"
    text = "\n    ".join([f"def {name}({parameters}):", *body.splitlines()])
    defined: dict[str, Any] = {}
    exec(compile(text, "<wrapper>", "exec", dont_inherit=True), scope, defined)
    return replace(home, code=_WrapperCode(defined[name], text, home.code))
