"""Python text, and the way back from its syntax tree to the user's file."""

import ast
import re
import warnings
from bisect import bisect_right
from itertools import accumulate
from typing import Any

from kernelctl.errors import CompileError, Span
from kernelctl.frontend.limits import MAX_SYNTAX_DEPTH

TOO_DEEP_HINT = "split it into several statements, or use a loop"
_SYNTAX_HINT = "a kernel is written in Python's syntax"
_TABS_HINT = "indent with spaces alone, or with tabs alone"
_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")


class Text:
    """The text of a Python file."""

    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.text = text
        self.lines = text.split("\n")

    def locate(self, line: int, column: int) -> tuple[int, int]:
        """The file's line and column for a line (from 1) and a character (from 0) of the text."""
        return line, column + 1

    def span(self, node: Any) -> Span:
        """Where a node lies; for one of several lines, its first."""
        text = self.lines[node.lineno - 1]
        start = node.col_offset
        end = node.end_col_offset if node.end_lineno == node.lineno else None
        if not text.isascii():  # the tree counts bytes
            start, end = (x and len(text.encode()[:x].decode()) for x in (start, end))
        return self._span(node.lineno, start, len(text.rstrip()) if end is None else end)

    def _span(self, line: int, start: int, end: int) -> Span:
        first_line, column = self.locate(line, start)
        last_line, end_column = self.locate(line, end)
        return Span(self.file, first_line, column, end_column if last_line == first_line else 0)

    def parse(self) -> ast.Module:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return ast.parse(self.text)
        except SyntaxError as error:
            line = min(error.lineno or 1, len(self.lines))
            start = max((error.offset or 1) - 1, 0)
            end = (error.end_offset or 0) - 1 if error.end_lineno == line else start
            message = re.sub(
                r"line (\d+)", lambda found: f"line {self.locate(int(found[1]), 0)[0]}", error.msg
            )
            hint = _TABS_HINT if isinstance(error, TabError) else _SYNTAX_HINT
            raise CompileError(message, self._span(line, start, end), hint) from None
        except ValueError as error:
            raise CompileError(str(error), self._span(1, 0, 0), _SYNTAX_HINT) from None
        except (RecursionError, MemoryError):
            longest = max(range(len(self.lines)), key=lambda index: len(self.lines[index]))
            raise too_deep(self._span(longest + 1, 0, 0)) from None


class EmbeddedText(Text):
    """Python text that a string of another file holds.

    Each anchor is (offset in the text, line, column), and the text runs on along that line of the
    file until the next anchor.
    """

    def __init__(self, file: str, text: str, anchors: list[tuple[int, int, int]]) -> None:
        super().__init__(file, text)
        self._anchors = anchors
        self._starts = [0, *accumulate(len(line) + 1 for line in self.lines)]

    def locate(self, line: int, column: int) -> tuple[int, int]:
        line = max(1, min(line, len(self.lines)))
        offset = self._starts[line - 1] + min(column, len(self.lines[line - 1]))
        offset = max(offset, self._anchors[0][0])
        index = bisect_right(self._anchors, offset, key=lambda anchor: anchor[0]) - 1
        start, file_line, file_column = self._anchors[index]
        return file_line, file_column + offset - start


def too_deep(span: Span) -> CompileError:
    message = f"this code is too long or too deeply nested: the limit is {MAX_SYNTAX_DEPTH} levels"
    return CompileError(message, span, TOO_DEEP_HINT)


def checked_nodes(statements: list[ast.stmt], text: Text) -> list[ast.AST]:
    """Every node of `statements`, or a CompileError if they nest too deeply."""
    found: list[ast.AST] = []
    level: list[Any] = list(statements)
    for _ in range(MAX_SYNTAX_DEPTH):
        found += level
        level = [child for node in level for child in ast.iter_child_nodes(node) if child._fields]
        if not level:
            return found
    raise too_deep(text.span(next(x for x in reversed(found) if hasattr(x, "lineno"))))


def refuse_stray_bytes(file: str, text: str) -> None:
    """`text` was decoded with errors="surrogateescape"."""
    if found := _ESCAPED_BYTE.search(text):
        lines = text[: found.end()].split("\n")
        message = f"the file is not UTF-8 text: it has the byte {ord(found[0]) & 0xFF:#x} here"
        raise CompileError(message, Span(file, len(lines), len(lines[-1])), "save it as UTF-8")
