"""A kernel as its author wrote it, before any compilation."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal

from kernelctl.errors import Span
from kernelctl.ir.settings import Settings

Example = Mapping[str, Any] | Callable[..., Mapping[str, Any]] | None


@dataclass(frozen=True, slots=True, eq=False)
class KernelSource:
    """Made by `sources.py`. Copies made with `dataclasses.replace` share their snapshots.

    It pickles by value, with its helpers and constants, so the receiver needs none of its files.
    """

    name: str
    doc: str
    lang_tag: Literal["python", "toml"]
    path: str
    span: Span
    settings: Settings
    example: Example
    code: Any  # the front end's own: a `frontend.source.snapshot.KernelCode`

    def __post_init__(self) -> None:
        # Reports escape other control codes, but cannot tell a name's line breaks from their own.
        object.__setattr__(self, "name", self.name.replace("\n", r"\n"))

    def __reduce__(self) -> tuple[Any, ...]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        state["example"] = None  # no call needs it, and it may be large, or not pickle
        return KernelSource, tuple(state.values())


class Mapped:
    """A ufunc or a stencil. The kinds are in mapped.py, which most programs never load."""

    name: str
    function: Any

    @property
    def attributes(self) -> dict[str, Any]:
        """Those that a kernel can read."""
        return {}
