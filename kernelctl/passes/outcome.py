"""What the passes hand to a target."""

from typing import NamedTuple

from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.remarks import KeptCheck, LoopVerdict, Remark


class Outcome(NamedTuple):
    definition: KernelDefinition
    remarks: tuple[Remark, ...]  # the front end's, then the passes'
    loops: tuple[LoopVerdict, ...]  # in source order
    checks: tuple[KeptCheck, ...]
    # Array arguments, at least one written, that may be the very same array. Any other overlap
    # with a written array needs the serial variant.
    identical_pairs: tuple[tuple[str, str], ...]
    seconds: tuple[tuple[str, float], ...]  # by pass
