"""Which list arguments and tuples need the heap.

Each is first taken to be frozen: read where the host laid it out, which a GPU can do too. If the
kernel changes or returns one, it is lowered again with that one thawed, which means copied.

Tuples are likewise taken to have constant lengths. If that fails, those that are extended in a
loop or a recursion, as by `path + (x,)`, move to the heap.
"""

from kernelctl.frontend.context import Context
from kernelctl.frontend.values import Value, views_in

EVERY_ARGUMENT = "*"  # in place of a leaf's name
# Likewise: that the kernel extends a tuple, and that such tuples have moved to the heap.
_EXTENDS_TUPLES, _GROWING_TUPLES = "<extends tuples>", "<growing tuples>"


def argument_leaves(frozen: Value) -> frozenset[str]:
    """Those that it lies in. An empty list has none, and so stands for every argument."""
    origins = (origin for view in views_in([frozen]) for origin in view.origins)
    return frozenset(origins) or frozenset([EVERY_ARGUMENT])


class NeedsHeap(Exception):
    def __init__(self, frozen: Value) -> None:
        self.leaves = argument_leaves(frozen)


def may_grow(context: Context) -> bool:
    """Whether a tuple that is extended here must have a run-time length."""
    repeats = context.loop_depth or any(x.is_open for x in context.instances)
    if context.frame.library_call or not repeats:
        return False
    context.thawed.add(_EXTENDS_TUPLES)
    return _GROWING_TUPLES in context.thawed


def thaw(context: Context, problem: Exception) -> bool:
    """Prepare for another lowering, if thawing some argument may solve the problem."""
    is_untried = _EXTENDS_TUPLES in context.thawed and _GROWING_TUPLES not in context.thawed
    if is_untried and not isinstance(problem, NeedsHeap):
        context.thawed.add(_GROWING_TUPLES)
    elif context.has_frozen:
        leaves = problem.leaves if isinstance(problem, NeedsHeap) else frozenset()
        context.thawed |= leaves if leaves - context.thawed else {EVERY_ARGUMENT}
    else:
        return False
    # The types that were inferred hold the frozen forms.
    context.has_frozen, context.heap = False, None
    context.loop_types.clear()
    context.instances.clear()
    context.write_backs.clear()
    return True
