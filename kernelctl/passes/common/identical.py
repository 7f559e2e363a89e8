"""Find the array arguments that a caller may make one and the same, as in `add(x, y, out=x)`.

    for i in prange(n): out[i] = x[i] + y[n - 1 - i]      # `out` may be `x`, but not `y`

It changes no code. Alias analysis then treats each such pair as aliased, and a call with any other
overlap gets a serial variant of the kernel.
"""

from dataclasses import replace
from itertools import combinations

from kernelctl.analysis.aliasing import Access, Aliases, accesses_in
from kernelctl.analysis.dependence import Dependence, without_repeats
from kernelctl.analysis.values import Values
from kernelctl.ir.nodes import Array, Body, Call, Constant, Expression, For, Load
from kernelctl.ir.walk import changed_variables, contains, variables_in, walk
from kernelctl.transforms.context import Context


def find_identical_pairs(body: Body, context: Context) -> Body:
    """Later passes treat each pair as aliased, so a pair is kept only if that costs nothing."""
    arguments = [x for x in context.info.arguments if isinstance(x.value, Array)]
    values = Values(body, context.info, raw_indices=True)
    aliases = Aliases(body, context.info)
    # A function is compiled for arrays that share no memory unless the source shows that they may.
    passed = (x for call in walk(body) if type(call) is Call for x in variables_in(call.arguments))
    in_calls = {aliases.root(variable.name) for variable in passed}
    loops = [
        (Dependence(loop, values), _accesses(loop, values))
        for loop in walk(body)
        if isinstance(loop, For) and not _only_repeats(loop)
    ]

    def wrap_alike(first: Access, second: Access) -> bool:
        """Whether indices compare as written: `x[-1 - i]` meets `x[i]` once it has wrapped."""
        for ours, theirs in zip(first.indices, second.indices, strict=True):
            a, b = values.form(ours), values.form(theirs)
            gap = a - b
            if (gap.constant or gap.terms) and min(
                values.interval(a)[0], values.interval(b)[0]
            ) < 0:
                return False
        return True

    def element_wise(first: Array, second: Array) -> bool:
        if first.element != second.element or len(first.shape) != len(second.shape):
            return False
        extents = zip(first.shape, second.shape, strict=True)
        if any(a != b and isinstance(a, Constant) and isinstance(b, Constant) for a, b in extents):
            return False
        if aliases.may_share(first, second) or in_calls & {*map(aliases.group, (first, second))}:
            return False
        for dependence, accesses in loops:
            if _may_feed_back(dependence.loop, first, second, aliases):
                return False
            ours = [x for x in accesses if aliases.may_share(x.array, first)]
            theirs = [x for x in accesses if aliases.may_share(x.array, second)]
            for a, b in ((a, b) for a in ours for b in theirs):
                if isinstance(a, Load) and isinstance(b, Load):
                    continue
                whole = a.array == first and b.array == second
                if not (whole and wrap_alike(a, b) and dependence.independent(a, b)):
                    return False
        return True

    context.identical_pairs = tuple(
        (first.name, second.name)
        for first, second in combinations(arguments, 2)
        if "write" in first.access + second.access and element_wise(first.value, second.value)  # type: ignore[arg-type]
    )
    return body


def _accesses(loop: For, values: Values) -> list[Access]:
    """A cold array statement stretches an axis by `min(i, extent - 1)`.

    That is `i` if the array is also the one that the statement writes at `i`.
    """
    accesses = without_repeats(accesses_in(loop.body))
    if not (loop.schedule.generated and loop.schedule.cold):
        return accesses

    def unstretched(index: Expression, extent: Expression) -> Expression:
        clamp = values.operation(index)
        if clamp and clamp.operator == "min":
            for counter, last in clamp.operands, clamp.operands[::-1]:
                if values.form(last) + 1 == values.form(extent):
                    return counter
        return index

    return [replace(x, indices=tuple(map(unstretched, x.indices, x.array.shape))) for x in accesses]


def _may_feed_back(loop: For, first: Array, second: Array, aliases: Aliases) -> bool:
    """Whether being one array could make a recurrence, as in `out[i] = last; last = x[i]`."""
    if loop.parallel or contains(loop.body, For) or not changed_variables(loop.body):
        return False
    unread: list[Array] = []
    for access in accesses_in(loop.body):
        if isinstance(access, Load):
            if any(aliases.may_share(access.array, array) for array in unread):
                return True
        else:
            pairs = (first, second), (second, first)
            unread += (other for own, other in pairs if aliases.may_share(access.array, own))
    return False


def _only_repeats(loop: For) -> bool:
    """Whether it is a serial loop around parallel ones, such as a loop over time."""
    return not loop.parallel and any(isinstance(x, For) and x.parallel for x in walk(loop.body))
