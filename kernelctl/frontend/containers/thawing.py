"""Which list arguments need a copy on the heap.

Each is first taken to be frozen: read where the host laid it out, which a GPU can do too. If the
kernel changes or returns one, it is lowered again with that one thawed, which means copied.
"""

from kernelctl.frontend.context import Context
from kernelctl.frontend.values import Value, views_in

EVERY_ARGUMENT = "*"  # in place of a leaf's name


def argument_leaves(frozen: Value) -> frozenset[str]:
    """Those that it lies in. An empty list has none, and so stands for every argument."""
    origins = (origin for view in views_in([frozen]) for origin in view.origins)
    return frozenset(origins) or frozenset([EVERY_ARGUMENT])


class NeedsHeap(Exception):
    def __init__(self, frozen: Value) -> None:
        self.leaves = argument_leaves(frozen)


def thaw(context: Context, problem: Exception) -> bool:
    """Prepare for another lowering, if thawing some argument may solve the problem."""
    if not context.has_frozen:
        return False
    leaves = problem.leaves if isinstance(problem, NeedsHeap) else frozenset()
    context.thawed |= leaves if leaves - context.thawed else {EVERY_ARGUMENT}
    # The types that were inferred hold the frozen forms.
    context.has_frozen, context.heap = False, None
    context.loop_types.clear()
    context.instances.clear()
    context.write_backs.clear()
    return True
