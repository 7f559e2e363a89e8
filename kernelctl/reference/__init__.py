"""The reference: a kernel's own source, run by CPython and NumPy.

It applies the language's faults itself, and takes only the joined types from the front end.
It shares no arithmetic with the compiler.
"""

import time
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from kernelctl.errors import KernelError, Span, exception_name
from kernelctl.frontend.inference.merges import VALUE
from kernelctl.frontend.limits import deep_recursion
from kernelctl.frontend.lowering.kernel import lower_with_merges
from kernelctl.frontend.scalars.zero_divisors import DISCARDABLE
from kernelctl.frontend.source.snapshot import snapshot_of
from kernelctl.ir.nodes import For
from kernelctl.ir.settings import Settings
from kernelctl.ir.signature import Specialisation
from kernelctl.ir.walk import walk
from kernelctl.language.source import KernelSource
from kernelctl.reference import structures
from kernelctl.reference.arithmetic import DISCARDS_QUOTIENTS
from kernelctl.reference.calls import Inlining, Run, typed
from kernelctl.reference.containers import Copies
from kernelctl.reference.conversions import Fault, declared
from kernelctl.reference.memory import Memory, WatchedMemory
from kernelctl.reference.races import RaceFound
from kernelctl.reference.statements import Options

__all__ = ["RaceFound", "ReferenceTooSlow", "run_reference"]

# What Python and NumPy raise themselves: about shapes, numbers that do not fit, memory, or None.
_PYTHON_ERRORS: Any = (ValueError, OverflowError, ZeroDivisionError, MemoryError, TypeError)
_PYTHON_ERRORS += IndexError, KeyError, RuntimeError


class ReferenceTooSlow(KernelError):
    """Plain Python did not finish by the deadline."""


class ReferenceTooDeep(ReferenceTooSlow, RecursionError):
    """Python's limit on recursion, which compiled code does not have, stopped it."""


def _watch_clock(deadline: float) -> Callable[[], None]:
    def tick() -> None:
        if time.monotonic() > deadline:
            raise ReferenceTooSlow("plain Python is too slow for these inputs")

    return tick


@deep_recursion()
def run_reference(
    source: KernelSource,
    specialisation: Specialisation,
    settings: Settings,
    arguments: dict[str, Any],
    sizes: dict[str, int],
    objects: Mapping[str, Any] | None = None,
    *,
    wide: bool = False,
    find_races: bool = False,
    safe_loops: Collection[Span] = (),
    deadline: float | None = None,
    reached: dict[Span, bool] | None = None,
) -> Any:
    """Run the kernel on the leaves `arguments`, which it changes in place, and give its result.

    `objects` has the caller's own containers by path, which it changes too.

    With `wide`, f32 sums and products in a `prange` (under `fast_math`, in any loop) accumulate in
    f64. `find_races` raises RaceFound at the first conflict between iterations of a loop that is
    not among `safe_loops`. Past `deadline`, a time by `time.monotonic`, it raises
    ReferenceTooSlow. `reached` gains each statement of the functions that ran, and whether that
    statement ever has.
    """
    definition, merges = lower_with_merges(source, specialisation, settings)
    snapshot = snapshot_of(source, specialisation.hosts)
    kernel = snapshot.function
    assert kernel.declaration is not None
    given = {**arguments, **dict(specialisation.constants)}
    types = dict(specialisation.types)
    signature = kernel.declaration.signature
    leaves = {
        leaf.name: typed(given[leaf.name], types.get(leaf.name) or leaf.type)
        for leaf in signature.leaves(specialisation.structures)
    }
    find_races = find_races and not specialisation.serial
    memory = WatchedMemory(leaves.values(), find_races, wide) if find_races or wide else Memory()
    # Watching every operand is slow, so it is left out where none can be an array.
    has_arrays = any(isinstance(x, For) and x.schedule.generated for x in walk(definition.code))
    tick = None if deadline is None else _watch_clock(deadline)
    watch_arrays = find_races and has_arrays
    options = Options(wide, settings.fast_math, tick, watch_arrays, reached, safe_loops)
    run = Run(merges, {name: leaves[name] for name, _ in specialisation.constants}, memory, options)
    if specialisation.counted:
        run.draws.is_counted = True
    copies = Copies(structures.argument, objects or {}, lambda *x: run.draws.given(*x))
    values = {
        name: snapshot.with_symbols(specialisation.structure_of(name)).build(leaves, copies.build)
        for name, *_ in signature.parameters
    }
    inlining = Inlining(run, kernel, (), sizes)
    DISCARDS_QUOTIENTS.set(any(site.subject == DISCARDABLE for site in definition.sites))
    try:
        with np.errstate(all="ignore"):
            for _ in inlining.keyed(kernel.tree, [0]):
                result = inlining.call_by_name(values)
            result = declared(result, inlining.joined(kernel.tree, "value").get(VALUE))
            return copies.finish(result, structures.result)
    except RaceFound as race:
        raise RaceFound(race.message, run.span(race.__traceback__), race.hint) from None
    except Fault as fault:
        exception, message = fault.args
        made = run.fault(exception, message, fault.__traceback__)
        if fault.original:
            made.adopt(fault.original)
        raise made from None
    except RecursionError as error:
        message = "this recursion is too deep for plain Python"
        raise ReferenceTooDeep(message, run.span(error.__traceback__)) from None
    except np.linalg.LinAlgError as error:
        raise run.fault(exception_name(type(error)), str(error), error.__traceback__) from None
    except _PYTHON_ERRORS as error:
        exception = next(kind.__name__ for kind in _PYTHON_ERRORS if isinstance(error, kind))
        raise run.fault(exception, str(error), error.__traceback__) from None
