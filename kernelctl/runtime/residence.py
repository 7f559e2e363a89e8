"""Arguments that are already on a GPU choose the target."""

from kernelctl.errors import ArgumentError
from kernelctl.runtime import options
from kernelctl.runtime.binding import Call
from kernelctl.targets import family_of
from kernelctl.targets.cuda.arrays import ForeignArray


def _on_gpu(call: Call) -> dict[str, ForeignArray]:
    return {name: x for name, x in call.values.items() if isinstance(x, ForeignArray)}


def target_for(call: Call) -> str | None:
    """The target that runs where the arrays are. None when the default does."""
    if not (arrays := _on_gpu(call)):
        return None
    ordinal = next((x.ordinal for x in arrays.values() if x.ordinal is not None), 0)
    default = options.resolve_target(None)
    if family_of(default.name) == "cuda" and getattr(default, "ordinal", None) == ordinal:
        return None
    return f"cuda:{ordinal}" if ordinal else "cuda"


def require_host_arrays(call: Call, reader: str) -> None:
    """`reader` names what cannot reach a GPU's memory."""
    for name in _on_gpu(call):
        raise ArgumentError(
            f"argument {name!r} must be in host memory for {reader}, but is on an NVIDIA GPU",
            hint="copy it to the host, or call the kernel itself, which then runs on that GPU",
        )
