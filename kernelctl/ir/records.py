"""The records that describe a compiled kernel to Python callers, `inspect` and the cache."""

from collections.abc import Mapping
from typing import NamedTuple

from kernelctl.errors import Span
from kernelctl.ir.definition import Access, Site
from kernelctl.ir.remarks import AccessPattern, KeptCheck, LoopVerdict, Remark
from kernelctl.ir.settings import Settings
from kernelctl.ir.signature import Layout, Specialisation, ValueType


class KernelId(str):
    """A hexadecimal digest of everything that decides a kernel's machine code."""

    __slots__ = ()

    @property
    def short(self) -> str:
        """The prefix that tables show."""
        return self[:12]


class DebugInformation(NamedTuple):
    """The way back from compiled code to its source, whether or not the files still exist."""

    lang_tag: str  # "python" or "toml"
    id: KernelId
    span: Span  # of the kernel's heading
    first_line: int  # of `text` in `span.file`
    text: str
    helper_lines: Mapping[tuple[str, int], str]  # by file and line, those outside `text`
    sites: tuple[Site, ...]  # by the number that a fault reports

    def source_line(self, file: str, line: int) -> str:
        """The text of a line that the kernel was compiled from, or ""."""
        lines = self.text.split("\n")
        if file == self.span.file and 0 <= line - self.first_line < len(lines):
            return lines[line - self.first_line]
        return self.helper_lines.get((file, line), "")


class ArgumentRecord(NamedTuple):
    """A run-time argument of one compiled variant."""

    name: str
    type: ValueType
    access: Access
    layout: Layout


class KernelMetadata(NamedTuple):
    """What was compiled, for which machine, and what the compiler decided."""

    doc: str
    arguments: tuple[ArgumentRecord, ...]
    results: tuple[ValueType, ...]
    specialisation: Specialisation
    settings: Settings  # as compiled, tuned ones included
    tuned: Mapping[str, int]  # the settings that came from `kernelctl tune`
    source_fingerprint: str
    entrypoint: str
    demangled_name: str
    target: str
    arch: str
    resources: Mapping[str, int | float | str | bool]
    loops: tuple[LoopVerdict, ...]
    checks: tuple[KeptCheck, ...]
    remarks: tuple[Remark, ...]


class RecordedRun(NamedTuple):
    """The time of one call, as `run` or `bench` measured it."""

    command: str
    sizes: Mapping[str, int]
    threads: int
    time_ns: float  # the median, when there are several samples
    samples: int
    recorded_at: float  # seconds since the epoch
    operations: int | None = None
    bytes_moved: int | None = None


class KernelPerformance(NamedTuple):
    """Measured or derived figures. What is unknown is None or empty."""

    compile_seconds: Mapping[str, float]  # by stage, when the code was built
    pass_seconds: Mapping[str, float]
    runs: tuple[RecordedRun, ...]  # oldest first
    vector_width: int  # the most lanes of any loop
    access_patterns: tuple[AccessPattern, ...]
    operations: int | None  # per call, at the sizes of the last recorded run
    bytes_moved: int | None
