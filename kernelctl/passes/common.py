"""The passes that every target starts with."""

from kernelctl.passes.conflicts import refuse_conflicts
from kernelctl.passes.contract import contract_temporaries
from kernelctl.passes.fuse import fuse_statements
from kernelctl.passes.guard_conflicts import guard_conflicts
from kernelctl.passes.identical import find_identical_pairs
from kernelctl.passes.prove import prove
from kernelctl.passes.report_allocations import report_allocations
from kernelctl.passes.restructure import restructure
from kernelctl.passes.running import Pass
from kernelctl.passes.scalarise import scalarise_small_arrays
from kernelctl.passes.simplify import simplify
from kernelctl.passes.unroll import unroll_short_loops

# What helps on any target. After these, the iterations of every parallel loop are independent.
COMMON_PASSES = (
    Pass("restructure", restructure, tidy=False),
    Pass("simplify", simplify, tidy=False, optional=False),
    # Arguments that may be one array are found next, and have to suit the fused loops.
    Pass("fuse", fuse_statements),
    # These two judge the loops as written, before any is unrolled.
    Pass("conflicts", refuse_conflicts),
    Pass("identical", find_identical_pairs, optional=False),
    Pass("contract", contract_temporaries),
    # Before unrolling, which multiplies the pairs of accesses.
    Pass("guard-conflicts", guard_conflicts, optional=False),
    # Constant indices let the prover, and then scalarise, see each element.
    Pass("unroll", unroll_short_loops),
    Pass("prove", prove),
    Pass("scalarise", scalarise_small_arrays),
    Pass("report-allocations", report_allocations, tidy=False),
)
