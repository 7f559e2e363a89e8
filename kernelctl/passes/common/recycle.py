"""Let a new array take over the memory of a temporary of the same shape that is finished with.

The two may meet in one nest, if each element of the old one is read for the last time before that
element of the new one is written. A softmax then divides its exponentials where they lie.
"""

from dataclasses import replace

from kernelctl.analysis.aliasing import Access, accesses_in
from kernelctl.ir.nodes import Allocate, Body, Constant, For, If, Statement, Variable
from kernelctl.ir.walk import free_variables, reads, transform, walk, with_bodies

_MOST_CANDIDATES = 4  # the latest of the earlier arrays; keeps a long kernel from taking long


def recycle_arrays(body: Body) -> Body:
    body = _with_each(body)
    earlier: list[Allocate] = []
    for new in [statement for statement in body if isinstance(statement, Allocate)]:
        if all(isinstance(extent, Constant) for extent in new.shape):
            continue  # it may yet be kept in registers
        alike = [old for old in earlier if (old.element, old.shape) == (new.element, new.shape)]
        for old in alike[: -1 - _MOST_CANDIDATES : -1]:
            rest = tuple(x for x in body if x is not old and x is not new)
            if _is_plain(rest, old.variable) and _hands_over(rest, old.variable, new.variable):
                body = _merged(body, old, new)
                earlier.remove(old)
                break
        earlier.append(new)
    return body


def _with_each(body: Body) -> Body:
    changed = tuple(with_bodies(statement, recycle_arrays) for statement in body)
    return body if changed == body else changed


def _is_plain(body: Body, base: Variable) -> bool:
    """Whether the array is only loaded from and stored to, so that no other name leads to it."""
    return all(isinstance(x, Access) or base not in reads(x) for x in walk(body))


def _hands_over(body: Body, old: Variable, new: Variable) -> bool:
    """Whether no element of `old` is used after that element of `new` is."""
    uses = [set(free_variables((statement,))) for statement in body]
    first = next((k for k, used in enumerate(uses) if new in used), None)
    if first is None:
        return True
    if any(old in used for used in uses[first + 1 :]):
        return False
    both = body[first]
    if old not in uses[first]:
        return True
    if isinstance(both, If):
        return _hands_over(both.then, old, new) and _hands_over(both.otherwise, old, new)
    if not (isinstance(both, For) and both.schedule.generated and _is_plain(both.body, new)):
        return False
    accesses = [x for x in accesses_in(both.body) if x.array.base in (old, new)]
    layouts = {x.array[2:] for x in accesses}
    axes = zip(*(x.indices for x in accesses), strict=False)
    in_step = len(layouts) == 1 and any(set(indices) == {both.variable} for indices in axes)
    return in_step and _hands_over(both.body, old, new)


def _merged(body: Body, old: Allocate, new: Allocate) -> Body:
    def change(statement: Statement) -> Body | None:
        if statement is old or statement is new:
            return (new,) if statement is old else ()
        if isinstance(statement, Access) and statement.array.base == old.variable:
            return (replace(statement, array=statement.array._replace(base=new.variable)),)
        return None

    return transform(body, change)
