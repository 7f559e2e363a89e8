"""Random generators as values, and the stream that each draw comes from.

Serial code draws from a generator's own stream. A prange that draws from one takes a key from it as
the loop starts, and gives each iteration a counter-based stream:

    for i in prange(n):               key = the generator's next 64 bits
        x[i] = rng.random()     =>    for i in prange(n):
                                          stream = (key, i, 0)
                                          x[i] = the stream's next number

A prange inside that one takes its key from the iteration's stream. For a GPU, the whole kernel is
such an iteration. library/random has the methods and the streams themselves.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import field
from functools import cache, partial
from importlib import import_module
from typing import Any

from kernelctl.errors import suggest
from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.joining import is_older, watermark
from kernelctl.frontend.inference.merges import position
from kernelctl.frontend.lowering.foreign import address_in_c
from kernelctl.frontend.lowering.library import expand, lowering_of
from kernelctl.frontend.lowering.signatures import require_arguments
from kernelctl.frontend.source.guards import is_hidden
from kernelctl.frontend.source.symbols import Library
from kernelctl.frontend.state import DRAWS, DrawScope, Variables
from kernelctl.frontend.values import (
    LOCAL,
    NONE,
    Aggregate,
    Class,
    Instance,
    Scalar,
    Static,
    Value,
    View,
    literal,
)
from kernelctl.ir import build
from kernelctl.ir.definition import SCRATCH_SITE
from kernelctl.ir.nodes import Allocate, Expression
from kernelctl.ir.types import POINTER, U64
from kernelctl.lazy import dataclass
from kernelctl.library.random import METHODS, Function, native, philox, samplers, seeding

_TITLES = {"modern": "a Generator", "legacy": "a RandomState", "python": "random"}
_MAKERS = {"default_rng": "modern", "RandomState": "legacy", "Random": "python"}
_IN_ORDER = "<draws in order>"  # among the effects, so that a function can tell its caller
_OUTSIDE = "make it outside the kernel, and pass it in"
_HINTS = {
    **dict.fromkeys(["SeedSequence", "MT19937", "Philox", "SFC64", "PCG64DXSM"], _OUTSIDE),
    "PCG64": "default_rng(seed) gives the same numbers",
    "SystemRandom": "use the module's functions, or a Generator",
    "spawn": "each iteration of a prange already has a stream of its own",
    "randint": "use integers",
    "random_integers": "use randint(low, high + 1)",
}


@cache
def _methods(family: str) -> dict[str, Function]:
    for name in ("distributions", "choosing", "multivariate", "python"):
        import_module(f"kernelctl.library.random.{name}")
    return METHODS[family]


@dataclass(frozen=True)
class Source(Class):
    """What the library draws from. Its item is a `bitgen_t`, or the state of a Philox stream.

    A second item is a copy of a RandomState's spare normal number, kept while an array is filled.
    """

    engine: str
    family: str  # the engine of the generator that it stands for
    slot: str = ""  # of a global state's own stream

    def describe(self, instance: Any) -> str:
        return "a source of random numbers"

    def attribute(self, context: Context, instance: Any, name: str) -> Value | None:
        items = dict(zip(("handle", "spare"), (*instance.items, NONE), strict=False))
        return items.get(name) or Static(getattr(self, name))

    def method(self, context: Context, name: str) -> Callable[..., Value] | None:
        if name.startswith("__"):
            return None
        if name == "keyed":
            return lambda context, _, key, iteration: _stream(context, self.family, key, iteration)
        if name == "with_spare":
            return lambda _, own, spare: own.holding([*own.items, spare])
        if name == "sample":
            return lambda context, own, name, *rest: _sample(context, own, name.symbol, *rest)
        return lambda context, own, *rest: _sample(context, own, name, *rest)


def _sample(context: Context, source: Any, name: str, *values: Value) -> Value:
    engine = source.cls.engine
    if dtype := native.IN_C.get(engine, {}).get(name):
        return expand(context, native.in_c, (source, Static(name), Static(dtype), *values))
    function = getattr(philox if engine == "counter" else native, name, None)
    return expand(context, function or getattr(samplers, name), (source, *values))


def _stream(context: Context, family: str, key: Value, iteration: Value) -> Instance:
    """It has no site of its own, since it may outlast an attempt that is taken back."""
    base, shape = (
        context.names.variable(POINTER, "random_stream"),
        (build.integer(philox.STATE_WORDS),),
    )
    context.allocations.add(base)
    context.draft.append(Allocate(base, U64, shape, SCRATCH_SITE, context.span))
    state = View.whole(build.row_major(base, U64, shape), frozenset([LOCAL]), "stream")
    source = Instance((state,), Source("counter", family))
    expand(context, philox.start, (source, key, iteration))
    return source


@dataclass(frozen=True)
class Generator(Class):
    """A global state has a `slot` and no item. Any other has the item of its Source."""

    family: str
    slot: str = ""
    is_counted: bool = False  # a Philox stream: made on a GPU, or passed down from a prange
    label: str = field(default="", compare=False)  # by which the reference finds it
    takes_arrays = True

    @property
    def builtin(self) -> str:  # type: ignore[override]
        name = "Generator" if self.family == "modern" else "RandomState"
        return "" if self.slot or self.family == "python" else f"numpy.random.{name}"

    def describe(self, instance: Any) -> str:
        return "np.random" if self.slot and self.family == "legacy" else _TITLES[self.family]

    def member_names(self) -> Iterable[str]:
        own = "seed", "default_rng" if self.family == "legacy" else "Random"
        return [*_methods(self.family), *(own if self.slot else ())]

    def method(self, context: Context, name: str) -> Callable[..., Value] | None:
        if name not in self.member_names():
            return None

        def call(context: Context, own: Any, /, *values: Value, **keywords: Value) -> Value:
            if name in _MAKERS:
                return make(context, name, values, keywords)
            if name == "seed":
                require_arguments(context, name, lower := partial(_seed, own), values, keywords)
                return lower(context, *values, **keywords)
            function = _methods(self.family)[name]
            require_arguments(context, name, lowering_of(function, NONE), values, keywords)
            source = _source_of(context, own, name if name in native.ONLY_IN_C else "")
            return expand(context, function, (source, *values), keywords)

        return call

    def attribute(self, context: Context, instance: Any, name: str) -> Value | None:
        known = list(self.member_names())
        if name in known:
            return Instance((instance,), _Method(name))
        if self.slot and name in ("Generator", "RandomState") and self.family == "legacy":
            return Static(Library(f"numpy.random.{name}"))
        hint = "use a Generator, which has it" if name in _methods("modern") else None
        if self.family == "modern" and name in ("rand", "randn"):
            hint = "use random or standard_normal, with a size"
        hint = _HINTS.get(name) or hint or suggest(name, known) or "call it outside the kernel"
        raise context.error(f"{self.describe(instance)} has no {name!r} in a kernel", hint)


@dataclass(frozen=True)
class _Method(Class):
    """Its item is the generator. With none, that is the first argument."""

    name: str
    takes_arrays = True

    def describe(self, instance: Any) -> str:
        return f"the random function {self.name!r}"

    def method(self, context: Context, name: str) -> Callable[..., Value] | None:
        return self._call if name == "__call__" else None

    def _call(self, context: Context, bound: Any, /, *values: Value, **keywords: Value) -> Value:
        own, *rest = (*bound.items, *values) or [NONE]
        if not (isinstance(own, Instance) and isinstance(own.cls, Generator)):
            raise context.error(f"{self.name} takes a generator first", "call it as a method")
        own.cls.attribute(context, own, self.name)  # which refuses one that it lacks
        return own.cls.method(context, self.name)(context, own, *rest, **keywords)  # type: ignore[misc]


def given(family: str, address: Value, label: str) -> Instance:
    """An argument or a global."""
    return Instance((address,), Generator(family, label=label))


def from_library(context: Context, name: str) -> Value:
    """The module "numpy.random" or "random", or a member of one."""
    module, _, member = name.removeprefix("numpy.").partition(".")
    if "." in member:
        return Instance((), _Method(member.partition(".")[2]))
    family, is_numba = "python" if name.startswith(module) else "legacy", _is_numba(context)
    slots = ("numba", "numba_python") if is_numba else ("numpy", "python")
    slot = slots[family == "python"]
    own = Instance((), Generator(family, slot, label=slot))
    return (own.cls.attribute(context, own, member) or own) if member else own


def _is_numba(context: Context) -> bool:
    return bool(context.user_rules.dialect.name == "numba")


def _identity(generator: Any) -> Any:
    return generator.cls.slot or _leaf(generator)


def _leaf(generator: Any) -> Expression:
    (item,) = generator.items
    return item.root.base if isinstance(item, View) else item.expression


def _own_source(context: Context, generator: Any) -> Instance:
    cls = generator.cls
    items = generator.items or (address_in_c(context, Static(f"random:&{cls.slot}")),)
    engine = "counter" if cls.is_counted else cls.family
    return Instance(items, Source(engine, cls.family, cls.slot))


def _scopes_for(context: Context, generator: Any) -> list[DrawScope] | None:
    """Those whose iterations share it. None if it is only found inside one, as in a container."""
    scopes, slot = context.draw_scopes, generator.cls.slot
    sharing = [x for x in scopes if slot or is_older([_leaf(generator)], x.mark)]
    if sharing == scopes:
        is_lacking = scopes and scopes[0].parameters and _identity(generator) not in scopes[0].keys
        return None if is_lacking else sharing
    leaf, is_outermost = _leaf(generator), len(sharing) == len(scopes) - 1
    is_passed = generator.cls.is_counted or is_older([leaf], scopes[0].parameters)
    return sharing if leaf in context.allocations or (is_outermost and is_passed) else None


def _note(context: Context, effects: Iterable[str], obstacle: tuple[str, str] | None) -> None:
    """With an `obstacle`, the draw comes from the generator's own stream, in source order."""
    if any(frame.is_mapped for frame in context.frame.chain()):
        message = "a ufunc or a stencil cannot draw, since its elements have no order"
        raise context.error(message, "draw an array first and pass it in, or use a prange")
    context.effects.append(frozenset([DRAWS, *effects]))
    if obstacle and context.draw_scopes:
        context.effects.append(frozenset([_IN_ORDER]))
        for scope in context.draw_scopes:
            scope.obstacle = obstacle


def _global_effects(context: Context, generator: Any) -> list[str]:
    """What tells the caller of a function to pass it a stream for this generator."""
    if not (generator.cls.slot or is_hidden(getattr(_leaf(generator), "name", ""))):
        return []
    context.global_generators[effect := f"{DRAWS}{generator.cls.label}"] = generator
    return [effect]


def _source_of(context: Context, generator: Any, only_in_c: str = "") -> Instance:
    scopes, obstacle, cls = _scopes_for(context, generator), None, generator.cls
    if only_in_c and context.is_counted:
        raise context.error(f"only the CPU draws from {only_in_c}", "draw an array, and pass it in")
    if scopes is None and context.is_counted:
        message = "on a GPU, the generator to draw from cannot be chosen at run time"
        raise context.error(message, "use one generator")
    if scopes is None:
        hint = "use one generator, from which each iteration gets a stream of its own"
        scopes, obstacle = [], ("only the data tells which generator it draws from", hint)
    elif only_in_c and (scopes or cls.is_counted):
        obstacle = f"{only_in_c} has no parallel form", "draw an array before the loop"
    _note(context, _global_effects(context, generator), obstacle)
    if obstacle and cls.is_counted:  # this lowering will be dropped
        return Instance(generator.items, Source(cls.family, cls.family))
    return _source_in(context, generator, [] if obstacle else scopes)


def with_streams(context: Context, arguments: Variables, writes: frozenset[str]) -> Variables:
    """For a recursive function that a prange calls: the iteration's streams, as arguments.

    Each generator among the arguments becomes its stream, and those of globals are added.
    """

    def streamed(value: Any) -> Any:
        if not isinstance(value, Aggregate):
            return value
        if not isinstance(value.cls, Generator):
            return value.holding(map(streamed, value.items))
        source: Any = _source_of(context, value)
        is_counted = source.cls.engine == "counter"
        return (
            Instance(source.items, Generator(value.cls.family, "", True)) if is_counted else value
        )

    drawn = {x: context.global_generators[x] for x in sorted(writes & {*context.global_generators})}
    return {name: streamed(x) for name, x in {**arguments, **drawn, DRAWS: NONE}.items()}


def enter_function(context: Context) -> None:
    """Of one that was given streams."""
    scope = DrawScope(1, [], parameters=watermark(context))
    context.draw_scopes.append(scope)
    for name, generator in context.global_generators.items():
        if name in context.variables:
            stream: Any = context.variables[name]
            scope.keys[_identity(generator)] = NONE, ""
            scope.streams[_identity(generator)] = _own_source(context, stream)


def note_call(context: Context, arguments: Variables, writes: frozenset[str]) -> None:
    """Of a function that draws."""
    passed = [x for x in arguments.values() if isinstance(getattr(x, "cls", None), Generator)]
    writes = writes.union(*(_global_effects(context, x) for x in passed))
    obstacle = "a recursive function in it needs a generator's own stream", ""
    effects = (x for x in writes if x.startswith(DRAWS))
    _note(context, effects, obstacle if _IN_ORDER in writes else None)


def _source_in(context: Context, generator: Any, scopes: list[DrawScope]) -> Instance:
    if not scopes:
        return _own_source(context, generator)
    scope, identity = scopes[-1], _identity(generator)
    if identity not in scope.keys:
        with context.into(scope.before):
            key = _sample(context, _source_in(context, generator, scopes[:-1]), "word")
        scope.keys[identity] = key, generator.cls.label
    if identity not in scope.streams:
        key, iteration = scope.keys[identity][0], Scalar(scope.iteration)
        with context.into(scope.start):
            scope.streams[identity] = _stream(context, generator.cls.family, key, iteration)
    return scope.streams[identity]


def _seed(own: Any, context: Context, seed: Value = NONE, *, a: Value = NONE) -> Value:
    obstacle = "it seeds a generator that its iterations share", "seed it before the loop"
    _note(context, (), obstacle)
    slot = own.cls.slot
    expand(context, seeding.seed, (Static(slot), context.settled(a if seed == NONE else seed)))
    if context.is_counted and context.draw_scopes:
        root, source = context.draw_scopes[0], _own_source(context, own)
        stream = _source_in(context, own, [root])
        expand(context, philox.start, (stream, _sample(context, source, "word"), literal(0)))
    return NONE


def make(context: Context, name: str, values: Sequence[Value], keywords: dict[str, Value]) -> Value:
    """A call of one of `_MAKERS`."""
    require_arguments(context, name, lower := partial(_made, _MAKERS[name]), values, keywords)
    return lower(context, *values, **keywords)


def _made(family: str, context: Context, seed: Value = NONE) -> Value:
    if family == "modern" and isinstance(seed, Instance) and seed.cls == Generator(family):
        return seed
    label = str(position(context.node))
    if seed == NONE and context.is_counted and len(context.draw_scopes) > 1:
        raise context.error("on a GPU, a prange cannot make a generator with no seed", _OUTSIDE)
    if context.is_counted:
        key = expand(context, seeding.key_for, (Static(family), seed))
        items = _stream(context, family, key, literal(0)).items
        return Instance(items, Generator(family, is_counted=True, label=label))
    if family != "modern":
        state = expand(context, seeding.twister, (Static(family), context.settled(seed)))
        return Instance((state,), Generator(family, label=label))
    made = Instance((expand(context, seeding.pcg64, (seed,)),), Generator("modern", label=label))
    _sample(context, _own_source(context, made), "word")
    return made
