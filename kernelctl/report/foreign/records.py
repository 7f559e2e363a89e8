"""What every reader of a foreign file gives."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from kernelctl.report.demangling import demangle


class Damaged(Exception):
    """The file starts like its format but breaks its rules. The message says how."""


class ForeignKernel(NamedTuple):
    """A fact that the file does not hold is left out, and `parameters` is None if all are."""

    entrypoint: str
    arch: str
    resources: Mapping[str, Any]
    parameters: tuple[Mapping[str, Any], ...] | None = None

    def describe(self) -> dict[str, Any]:
        return {
            "entrypoint": self.entrypoint,
            "demangled_name": demangle(self.entrypoint),
            "arch": self.arch,
            "resources": dict(self.resources),
            **({} if self.parameters is None else {"parameters": [*map(dict, self.parameters)]}),
        }


class ForeignFile(NamedTuple):
    kind: str
    kernels: tuple[ForeignKernel, ...]


def present(**facts: Any) -> dict[str, Any]:
    return {key: value for key, value in facts.items() if value is not None}
