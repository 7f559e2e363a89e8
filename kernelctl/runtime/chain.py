"""Warm calls with no Python frame.

`Kernel` and `CompiledKernel` keep `__call__` in a slot, so the interpreter goes straight to what
the slot holds. That is the native entry of one variant, which hands any call that it does not
accept to the next variant's entry. The last hands it to Python, which tries again
with ndarray views of any other host arrays, and otherwise may add a link.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from contextlib import nullcontext
from operator import is_not
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakSet

from kernelctl.frontend.guards import Guards
from kernelctl.ir.signature import Layout, Signature
from kernelctl.runtime import options
from kernelctl.runtime.arrays import plain_view
from kernelctl.runtime.locking import COMPILER_LOCK

if TYPE_CHECKING:
    from kernelctl.runtime.binding import Call
    from kernelctl.runtime.compiled import CompiledKernel

# Trying this many entries in turn takes about as long as choosing one in Python.
_MOST_LINKS = 64
_LOOSENESS = {layout: rank for rank, layout in enumerate(Layout)}


class Link(NamedTuple):
    compiled: CompiledKernel
    signature: Signature
    limits: Mapping[str, tuple[int, int]] | None  # on each dimension, where tuning depends on size
    guards: Guards


Choose = Callable[[tuple[Any, ...], dict[str, Any]], tuple["Call", Link]]


class Chain:
    """Keeps `owner.__call__` at the head of the entries of the variants that it has needed."""

    def __init__(self, owner: Any, choose: Choose) -> None:
        self._owner = owner
        self._choose = choose
        self._has_chosen = False
        self._links: dict[Hashable, Link] = {}
        with COMPILER_LOCK:
            self.reset()
            _CHAINS.add(self)

    def reset(self) -> None:
        self._links.clear()
        self._owner.__call__ = self._call_in_python

    def _call_in_python(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._links:
            viewed, named = [*map(plain_view, args)], {k: plain_view(x) for k, x in kwargs.items()}
            if any(map(is_not, (*viewed, *named.values()), (*args, *kwargs.values()))):
                return self._owner.__call__(*viewed, **named)
        before = options.current()
        # The first choice imports the target.
        with nullcontext() if self._has_chosen else COMPILER_LOCK:
            call, link = self._choose(args, kwargs)
        self._has_chosen = True
        # An observer hears of every launch, and a serial variant warns at each.
        if not before.observers and not link.compiled.metadata.specialisation.serial:
            key = link.compiled, link.limits and tuple(link.limits.items()), link.guards
            if key not in self._links:
                with COMPILER_LOCK:
                    if options.current() is before:
                        self._add(key, link)
        return link.compiled.launch(call)

    def _add(self, key: Hashable, link: Link) -> None:
        # The entries of another snapshot could only fail their guards.
        links = {x: other for x, other in self._links.items() if other.guards is link.guards}
        if len(links) >= _MOST_LINKS:
            return
        links[key] = link
        head: Callable[..., Any] = self._call_in_python
        # A loose layout's entry may accept tight arrays too, so the tight ones are asked first.
        for compiled, signature, limits, guards in sorted(links.values(), key=_looseness)[::-1]:
            head = compiled.executable().entry(head, signature, limits, guards)
        self._links, self._owner.__call__ = links, head


def _looseness(link: Link) -> int:
    return sum(_LOOSENESS[layout] for _, layout in link.compiled.metadata.specialisation.layouts)


_CHAINS: WeakSet[Chain] = WeakSet()


def _reset_all() -> None:
    with COMPILER_LOCK:
        for chain in list(_CHAINS):
            chain.reset()


options.on_change.append(_reset_all)
