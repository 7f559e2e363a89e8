"""The debug metadata that maps instructions to source lines."""

import os

from kernelctl.errors import Span


def _quoted(text: str) -> str:
    escaped = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}"
        for byte in os.fsencode(text)
    )
    return f'"{"".join(escaped)}"'


class LineTables:
    def __init__(self, span: Span) -> None:
        self._nodes: dict[str, str] = {}
        self._unit = self._node(
            f"distinct !DICompileUnit(language: DW_LANG_C_plus_plus, file: {self._file(span)}, "
            'producer: "kernelctl", isOptimized: true, emissionKind: FullDebug)'
        )

    def _node(self, text: str) -> str:
        return self._nodes.setdefault(text, f"!{len(self._nodes)}")

    def _file(self, span: Span) -> str:
        return self._node(f'!DIFile(filename: {_quoted(span.file)}, directory: "")')

    def subprogram(self, name: str, span: Span) -> str:
        file, signature = self._file(span), self._node("!DISubroutineType(types: !{})")
        return self._node(
            f"distinct !DISubprogram(name: {_quoted(name)}, linkageName: {_quoted(name)}, "
            f"scope: {file}, file: {file}, line: {span.line}, scopeLine: {span.line}, "
            f"type: {signature}, spFlags: DISPFlagDefinition, unit: {self._unit})"
        )

    def location(self, subprogram: str, span: Span) -> str:
        # An inlined helper may come from another file than its function.
        file = self._file(span)
        scope = self._node(
            f"!DILexicalBlockFile(scope: {subprogram}, file: {file}, discriminator: 0)"
        )
        return self._node(f"!DILocation(line: {span.line}, scope: {scope})")

    def text(self) -> str:
        version = self._node('!{i32 2, !"Debug Info Version", i32 3}')
        dwarf = self._node('!{i32 7, !"Dwarf Version", i32 4}')
        return "\n".join(
            [
                f"!llvm.dbg.cu = !{{{self._unit}}}",
                f"!llvm.module.flags = !{{{version}, {dwarf}}}",
                *(f"{name} = {text}" for text, name in self._nodes.items()),
                "",
            ]
        )
