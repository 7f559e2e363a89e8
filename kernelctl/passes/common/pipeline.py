"""The passes that every target starts with."""

from kernelctl.passes.common.conflicts import refuse_conflicts
from kernelctl.passes.common.contract_arrays import contract_arrays
from kernelctl.passes.common.fuse import fuse_statements
from kernelctl.passes.common.guard_conflicts import guard_conflicts
from kernelctl.passes.common.identical import find_identical_pairs
from kernelctl.passes.common.replace_records import replace_records
from kernelctl.passes.common.report_allocations import report_allocations
from kernelctl.passes.common.scalar_replace import scalar_replace
from kernelctl.passes.common.unroll import unroll_short_loops
from kernelctl.passes.common.unshare_updates import unshare_updates
from kernelctl.passes.manager import Pass
from kernelctl.transforms.prove import prove
from kernelctl.transforms.restructure import restructure
from kernelctl.transforms.simplify import simplify
from kernelctl.transforms.widen_floats import widen_floats

# What helps on any target. After these, the iterations of every parallel loop are independent.
COMMON_PASSES = (
    # First, so that every other pass sees arithmetic that the machine has.
    Pass("widen-floats", lambda body, _: widen_floats(body), tidy=False, optional=False),
    Pass("restructure", restructure, tidy=False),
    Pass("simplify", simplify, tidy=False, optional=False),
    # Early, so that the loop passes see variables, and the arrays that the records held.
    Pass("replace-records", replace_records),
    # Arguments that may be one array are found next, and have to suit the fused loops.
    Pass("fuse", fuse_statements),
    # These two judge the loops as written, before any is unrolled.
    Pass("conflicts", refuse_conflicts),
    Pass("identical", find_identical_pairs, optional=False),
    Pass("contract-arrays", contract_arrays),
    # Before unrolling, which multiplies the pairs of accesses.
    Pass("guard-conflicts", guard_conflicts, optional=False),
    Pass("unshare-updates", unshare_updates),
    # Constant indices let the prover, and then scalar replacement, see each element.
    Pass("unroll", unroll_short_loops),
    Pass("prove", prove),
    Pass("scalar-replace", scalar_replace),
    Pass("report-allocations", report_allocations, tidy=False),
)
