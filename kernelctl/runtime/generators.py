"""Holds the locks of the random generators that a call draws from, as NumPy's own methods do."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from kernelctl.boundary.columns import originals
from kernelctl.boundary.generators import is_column_of_generators, lock_of
from kernelctl.boundary.kinds import Key, Subscript
from kernelctl.boundary.leaves import Probe
from kernelctl.frontend.source.guards import Guards
from kernelctl.ir.calls import draws, foreign_calls_in
from kernelctl.ir.definition import KernelDefinition
from kernelctl.ir.signature import Signature, Structure
from kernelctl.runtime.binding import Call

Function = Callable[..., Any]
_DECLINED = object()


def _follow(value: Any, step: Any) -> Any:
    if isinstance(step, Key | Subscript):
        return value[step[0]]
    if callable(step):
        return step(value)
    return value[step] if isinstance(step, int) else getattr(value, step)


def _routes(node: Structure, probes: Mapping[str, Probe]) -> Iterator[tuple[Any, ...]]:
    """From an argument to each generator in it."""
    if node.kind == "generator":
        yield ()
    elif node.items:
        for item, route in zip(node.items, probes[node.path].routes or (), strict=False):
            yield from ((*route, *rest) for rest in _routes(item, probes))


class Locks:
    """Of one variant that draws."""

    def __init__(self, definition: KernelDefinition) -> None:
        from kernelctl.library.random.states import global_state, slot_of

        symbols = (x.function.partition(":")[2] for x in foreign_calls_in(definition.code))
        self._states = [global_state(x) for x in sorted({*filter(None, map(slot_of, symbols))})]
        self._specialisation = definition.info.specialisation

    def holding(self, values: Iterable[Any], run: Function, /, *args: Any, **kwargs: Any) -> Any:
        """`run`, with the global states and the generators among `values`, each taken once."""
        locks = {id(lock): lock for value in values if (lock := lock_of(value)) is not None}
        for state in self._states if locks else ():
            locks.pop(id(lock_of(state.state)), None)
        taken = []
        try:
            for lock in (*self._states, *(locks[x] for x in sorted(locks))):
                lock.acquire()
                taken.append(lock)
            return run(*args, **kwargs)
        finally:
            for lock in reversed(taken):
                lock.release()
            for state in self._states:
                state.raise_any_error()

    def entry(
        self,
        make: Callable[[Function], Function],
        fallback: Function,
        signature: Signature,
        guards: Guards,
        probes: Mapping[str, Probe],
    ) -> Function:
        """The native entry that `make` gives. No lock is held while its fallback runs."""
        parts = (x for top in self._specialisation.structures for x in top.walk())
        if any(map(is_column_of_generators, parts)):
            return fallback
        entry = make(lambda *_, **__: _DECLINED)
        globals_ = [x.generator for x in guards.hidden if x.engine]
        places = [
            (position, parameter, route)
            for position, parameter in enumerate(signature.parameters)
            for route in _routes(self._specialisation.structure_of(parameter.name), probes)
        ]

        def call(*args: Any, **kwargs: Any) -> Any:
            found, result = None, _DECLINED
            with suppress(Exception):  # the arguments are another variant's
                generators = [generator() for generator in globals_]
                for position, parameter, route in places:
                    is_given = position < len(args) and not parameter.keyword_only
                    value = args[position] if is_given else kwargs.get(parameter.name)
                    value = parameter.default if value is None else value
                    for step in route:
                        value = _follow(value, step)
                    generators.append(value)
                found = generators
            if found is not None:
                result = self.holding(found, entry, *args, **kwargs)
            return fallback(*args, **kwargs) if result is _DECLINED else result

        return call


def locks_for(definition: KernelDefinition) -> Locks | None:
    return Locks(definition) if draws(definition) else None


def holding_locks(run: Function, locks: Locks | None, call: Call) -> Function:
    """It also keeps the call's generators alive, of which the code has only addresses."""
    if locks is None:
        return run
    firsts = (x for x in map(originals, call.objects.values()) if len(x) and lock_of(x[0]))
    return partial(locks.holding, [x for generators in firsts for x in generators], run)
