"""Warm calls with no Python frame.

`Kernel` and `CompiledKernel` keep `__call__` in a slot, so the interpreter goes straight to what
the slot holds. That is the native entry of one variant, which hands any call that it does not
accept to the next variant's entry. The last hands it to Python, which tries the entries again
with ndarray views of any other host arrays, and otherwise may add a link.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import nullcontext
from operator import is_not
from typing import Any
from weakref import WeakSet

from kernelctl.boundary.leaves import is_python_sequence
from kernelctl.ir.signature import Layout
from kernelctl.lazy import lazy_property
from kernelctl.runtime import options
from kernelctl.runtime.arrays import plain_view
from kernelctl.runtime.dispatch import Choice, Chooser
from kernelctl.runtime.locking import COMPILER_LOCK
from kernelctl.runtime.returned import assigning_fields, finish_results, returns_special_views
from kernelctl.targets.cpu.write_back import needs_originals, only_assigns_fields
from kernelctl.targets.tensors import note_writes

# Trying this many entries takes about as long as choosing one in Python.
_MOST_LINKS = 64
_LOOSENESS = {layout: rank for rank, layout in enumerate(Layout)}


_DECLINED = object()


class Link:
    """One variant's place in a chain."""

    def __init__(self, choice: Choice) -> None:
        chosen = choice.compiled.definition.info.specialisation
        self.choice = choice._replace(signature=choice.signature.spread(chosen))
        self.compiled, self.hosts = choice.compiled, chosen.hosts

    def entry(self, fallback: Callable[..., Any]) -> Callable[..., Any]:
        compiled, signature, limits, guards, probes = self.choice

        def native(fallback: Callable[..., Any]) -> Callable[..., Any]:
            return compiled.executable().entry(fallback, signature, limits, guards, probes)

        locks = compiled.locks
        entry = (
            locks.entry(native, fallback, signature, guards, probes) if locks else native(fallback)
        )
        info = compiled.definition.info
        return assigning_fields(entry, info, signature) if only_assigns_fields(info) else entry

    @lazy_property
    def alone(self) -> Callable[..., Any]:
        with COMPILER_LOCK:
            return self.entry(lambda *_, **__: _DECLINED)

    def by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        names = (parameter.name for parameter in self.choice.signature.parameters)
        return dict(zip(names, args, strict=False), **kwargs)

    def takes_as_arrays(self, given: dict[str, Any]) -> bool:
        """Without an annotation, a sequence such as `bytes` is no array, though its view is."""
        types = self.compiled.metadata.specialisation.types
        return not any(is_python_sequence(given.get(name)) for name, _ in types)

    def written(self, given: dict[str, Any]) -> Iterator[Any]:
        """The arguments of a call that this variant writes."""
        arguments = self.compiled.metadata.arguments
        return (given.get(x.name) for x in arguments if "write" in x.access)


class Chain:
    """Keeps `owner.__call__` at the head of the entries of the variants that it has needed."""

    def __init__(self, owner: Any, choose: Chooser) -> None:
        self._owner = owner
        self._choose = choose
        self._has_chosen = False
        self._links: dict[Hashable, Link] = {}
        with COMPILER_LOCK:
            self.reset()
            _CHAINS.add(self)

    def reset(self) -> None:
        self._links = {}
        self._owner.__call__ = self._call_in_python

    def _call_in_python(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._links and (result := self._call_on_views(args, kwargs)) is not _DECLINED:
            return result
        before = options.current()
        # The first choice imports the target.
        with nullcontext() if self._has_chosen else COMPILER_LOCK:
            call, choice = self._choose(args, kwargs)
        self._has_chosen = True
        # An observer hears of every launch, and a serial variant warns at each.
        info = choice.compiled.definition.info
        is_special = returns_special_views(info)
        is_special |= choice.compiled.is_for_gpu and needs_originals(info)
        if not (before.observers or info.specialisation.serial or is_special):
            limits = choice.limits and tuple(choice.limits.items())
            key = choice.compiled, limits, choice.guards, *(x.type for x in choice.probes.values())
            if key not in self._links:
                with COMPILER_LOCK:
                    if options.current() is before:
                        self._add(key, Link(choice))
        return choice.compiled.launch(call)

    def _call_on_views(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Each entry is tried alone, since a tensor must be told if that variant writes it."""
        viewed, named = [*map(plain_view, args)], {k: plain_view(x) for k, x in kwargs.items()}
        if not any(map(is_not, (*viewed, *named.values()), (*args, *kwargs.values()))):
            return _DECLINED
        for link in self._links.values():
            given = link.by_name(args, kwargs)
            if link.compiled.definition.info.returned or not link.takes_as_arrays(given):
                continue
            result = None  # one that faults may have written, too
            try:
                result = link.alone(*viewed, **named)
            finally:
                if result is not _DECLINED:
                    note_writes(link.written(given))
            if result is not _DECLINED:
                return finish_results(link.compiled.definition.info, result, given)
        return _DECLINED

    def _add(self, key: Hashable, link: Link) -> None:
        # Given the same classes and functions, another snapshot could only fail its guards.
        links = {
            x: other
            for x, other in self._links.items()
            if other.choice.guards is link.choice.guards or other.hosts != link.hosts
        }
        if len(links) >= _MOST_LINKS:
            if not link.hosts:
                return
            del links[next(iter(links))]  # whose function may be long gone
        links[key] = link
        head: Callable[..., Any] = self._call_in_python
        # A loose layout's entry may accept tight arrays too, so the tight ones are asked first.
        ordered = sorted(links.items(), key=lambda item: _looseness(item[1]))
        for _, each in reversed(ordered):
            head = each.entry(head)
        self._links, self._owner.__call__ = dict(ordered), head


def _looseness(link: Link) -> int:
    return sum(_LOOSENESS[layout] for _, layout in link.compiled.metadata.specialisation.layouts)


_CHAINS: WeakSet[Chain] = WeakSet()


def _reset_all() -> None:
    with COMPILER_LOCK:
        for chain in list(_CHAINS):
            chain.reset()


options.on_change.append(_reset_all)
