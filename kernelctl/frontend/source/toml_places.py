"""Where the keys and strings of a TOML file lie, which `tomllib` does not say."""

import re
import tomllib
from bisect import bisect_right

from kernelctl.errors import Span
from kernelctl.frontend.source.text import EmbeddedText

Key = tuple[str, ...]

_TOKEN = re.compile(
    r"""\#[^\n]*|'''.*?'{3,5}|"{3}(?:\\.|[^\\])*?"{3,5}|'[^']*'|"(?:\\.|[^"\\])*"|[\w-]+|\n|\S""",
    re.DOTALL,
)
_LINE_BREAK = re.compile(r"\n")
_ESCAPE_OR_BREAK = re.compile(r"\n|\\(?:(?P<joined>[ \t]*\n[ \t\n]*)|u.{4}|U.{8}|x.{2}|.)")
_OPENER = "if 1:\n"


class Places:
    """The places in a document that is known to be valid and has plain line ends."""

    def __init__(self, file: str, document: str) -> None:
        self._file = file
        self._document = document
        self._line_starts = [0, *(found.end() for found in _LINE_BREAK.finditer(document))]
        self._keys: dict[Key, tuple[int, int]] = {}
        self._values: dict[Key, tuple[int, int]] = {}
        self._scan()

    def _scan(self) -> None:
        tables: list[Key | None] = [()]  # the open tables, with None for an open array
        key: Key = ()
        state = "key"
        for token in _TOKEN.finditer(self._document):
            text = token[0]
            if text[0] == "#":
                continue
            if state == "value":
                self._values[key], state = token.span(), "rest"
            if text == "\n" and len(tables) == 1:
                key, state = tables[0] or (), "key"
            elif state == "key" and text == "[":
                key = ()
            elif state == "key" and text == "]":
                tables[0] = key
            elif text in ("]", "}"):
                tables.pop()
                state = "rest"
            elif state == "key" and text == "=":
                state = "value"
            elif state == "key" and text not in (".", "\n"):
                key += (tomllib.loads(f"_ = {text}")["_"] if text[0] in "'\"" else text,)
                self._keys.setdefault(key, token.span())
            elif text in ("[", "{", ","):
                if text != ",":
                    tables.append(key if text == "{" else None)
                if tables[-1] is not None:
                    key, state = tables[-1], "key"

    def _locate(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def _span(self, start: int, end: int) -> Span:
        line, column = self._locate(start)
        return Span(self._file, line, column, column + end - start)

    def key(self, *key: str) -> Span:
        return self._span(*self._keys.get(key, (0, 0)))

    def value(self, *key: str) -> Span:
        return self._span(*self._values[key]) if key in self._values else self.key(*key)

    def code(self, key: str, decoded: str) -> EmbeddedText:
        """The Python text in a top-level string. If it is indented, an `if` is put around it."""
        start, end = self._values[key,]
        quote = self._document[start]
        start += 3 if self._document.startswith(quote * 3, start) else 1
        start += self._document[start] == "\n"
        # Blank lines in front give the tree the file's own line numbers.
        prefix = "\n" * (self._locate(start)[0] - 1)
        if is_indented(decoded):
            prefix = prefix[1:] + _OPENER
        offset = len(prefix)
        anchors = [(offset, *self._locate(start))]
        breaks = _ESCAPE_OR_BREAK if quote == '"' else _LINE_BREAK
        for found in breaks.finditer(self._document, start, end):
            offset += found.start() - start + (found.lastgroup != "joined")
            start = found.end()
            anchors.append((offset, *self._locate(start)))
        # Only an escape can leave a carriage return here, and Python would count it as a line.
        text = decoded.replace("\r\n", " \n").replace("\r", "\n")
        return EmbeddedText(self._file, prefix + text, anchors)


def is_indented(code: str) -> bool:
    lines = (line for line in code.split("\n") if line.strip()[:1] not in ("", "#"))
    return next(lines, "")[:1] in (" ", "\t")
