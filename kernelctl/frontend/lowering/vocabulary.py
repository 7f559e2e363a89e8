"""Which names of NumPy, `math` and Python a kernel may use, and what to write for the others.

The front end's own tables are asked first, so the library is loaded only if a kernel needs it.
"""

from collections.abc import Callable

from kernelctl.errors import suggest
from kernelctl.frontend.arrays import functions
from kernelctl.frontend.arrays.functions import ArrayFunction
from kernelctl.frontend.containers import functions as containers
from kernelctl.frontend.context import Context
from kernelctl.frontend.lowering.builtins import FUNCTIONS
from kernelctl.frontend.lowering.library import library_function, lowering_of
from kernelctl.frontend.lowering.type_tests import ABSTRACT_TYPES, TYPE_TESTS
from kernelctl.frontend.scalars.maths import CONSTANTS, SCALAR_FUNCTIONS
from kernelctl.frontend.source.foreign import SYSTEM_HINT
from kernelctl.frontend.source.symbols import ATOMICS, LIBRARY_TYPES, Library
from kernelctl.frontend.text import classes as text
from kernelctl.frontend.values import Pending, Scalar, Static, Tuple, Value, View
from kernelctl.library.registry import METHOD, UFUNC_METHOD, entries

_BUILT_IN = frozenset([*FUNCTIONS, *SCALAR_FUNCTIONS, *CONSTANTS, *LIBRARY_TYPES, "builtins.print"])
_BUILT_IN |= {*functions.FUNCTIONS, *TYPE_TESTS, *ABSTRACT_TYPES, *text.BUILTINS}
_BUILT_IN |= {*containers.FUNCTIONS, "numpy.s_"}
# The methods of numbers and tuples, which library/methods.py has.
_PLAIN_METHODS: dict[type, tuple[str, ...]] = {
    Scalar: ("bit_count", "bit_length", "is_integer", "item", "conjugate"),
    Tuple: ("count", "index"),
    View: ("item",),
    Pending: ("item",),
}

_BY_GROUP = {
    "tobytes byteswap": "take the bytes with .view(np.uint8)",
    "resize": "an array keeps its size; np.resize, np.pad and reshape give a new one",
    "linalg": "docs/linear-algebra.md lists what works; call any other outside the kernel",
    "add subtract multiply divide minimum maximum": (
        "a ufunc has at, outer, reduce, reduceat and accumulate"
    ),
}
ARRAY_HINTS = {name: hint for names, hint in _BY_GROUP.items() for name in names.split()}
# What no loop can replace.
_CAUSES = {
    "polynomial poly1d": "use np.polyval and its kin, which take the highest power first",
    "ma": "keep the mask as an array of its own, and use a[mask], where= or the nan functions",
    "matrix asmatrix bmat": "use plain arrays, with @ and np.block",
    "True_ False_": "write np.bool_(True) or np.bool_(False)",
    "shares_memory may_share_memory": "a kernel tests for overlap by itself; else ask outside it",
    "breakpoint": "compiled code has no interpreter to stop in; print, or debug the plain function",
    "open input save savez savetxt load loadtxt genfromtxt fromfile memmap": (
        f"a kernel cannot reach files or the terminal; {SYSTEM_HINT}"
    ),
    "eval exec compile __import__": "a kernel is compiled before it runs; write the code out",
    "globals locals vars dir help": "compiled code keeps no table of names; name each variable",
    "getattr setattr delattr hasattr": "an attribute is found when the kernel is compiled; name it",
    "id": "a kernel's values have no fixed address; compare objects with 'is'",
    "callable issubclass": "test a value with isinstance, or with 'is None'",
    "object": "use None, or a class of your own",
    "super": "it works only in a method, as super().name(...)",
    "bytearray memoryview": "make an array of u8, and bytes(...) of that",
    "seterr": "remove it: in a kernel, NumPy's floats neither warn nor raise",
    "set_printoptions": "call it before the kernel, whose print follows it",
    "vectorize frompyfunc": "decorate the function with kernelctl.vectorize, outside the kernel",
    "datetime64 timedelta64": "pass times as integers, with .view(np.int64)",
}
HINTS = {
    **ARRAY_HINTS,
    "real_if_close": "a result's type cannot depend on its values; take .real",
    "emath": "a result's type cannot depend on its values; write np.sqrt(x + 0j) or the like",
    "trapz": "use np.trapezoid",
    "in1d": "use np.isin, and ravel its result",
    "require": "use np.asarray with 'dtype' and 'order'",
    "apply_over_axes": "give the reduction a tuple of axes, and keepdims=True",
    "fsum": "use np.sum of an array, or a loop",
    "random": "make the generator outside the kernel and pass it in, or use default_rng",
    "nditer": "loop over a.flat, np.ndindex or np.ndenumerate",
    **{name: hint for names, hint in _CAUSES.items() for name in names.split()},
}


def array_function(name: str) -> ArrayFunction | None:
    """The function of that name, unless it is a ufunc or takes no lazy array."""
    if name in _BUILT_IN:
        return functions.FUNCTIONS.get(name)
    if name in ATOMICS:
        from kernelctl.frontend.parallel import atomics

        return ArrayFunction(atomics.lowering_of(str(Library(name))))
    if entry := entries().get(name):
        return ArrayFunction(lowering_of(entry.function), entry.out, entry.gives_list)
    ufunc, _, attribute = name.rpartition(".")
    if functions.is_binary_ufunc(ufunc) and (entry := entries().get(UFUNC_METHOD + attribute)):
        return ArrayFunction(lowering_of(entry.function, Static(Library(ufunc))), entry.out)
    return None


def method(name: str) -> ArrayFunction | None:
    if name == "type":  # a dtype's, which is not worth loading the library for
        return None
    return functions.METHODS.get(name) or (None if getter(name) else array_function(METHOD + name))


def plain_method(owner: Value, name: str) -> Callable[..., Value] | None:
    """It takes the context, then `owner` and the arguments."""
    if name not in _PLAIN_METHODS.get(type(owner), ()) or name in getattr(owner, "fields", ()):
        return None
    return lowering_of(library_function(f"methods.{name}"))


def getter(name: str) -> Callable[..., Value] | None:
    """What lowers an attribute that the library gives arrays."""
    entry = entries().get(METHOD + name)
    return lowering_of(entry.function) if entry and entry.attribute else None


def method_names() -> list[str]:
    return [*functions.METHODS, *(x.removeprefix(METHOD) for x in entries() if METHOD in x)]


def has_members(name: str) -> bool:
    """Whether it is a module, or a ufunc with methods."""
    if (
        name in ("math", "cmath", "numpy")
        or name in containers.OWNERS
        or functions.is_binary_ufunc(name)
    ):
        return True
    return f"{name}." not in (METHOD, UFUNC_METHOD) and any(
        x.startswith(f"{name}.") for x in entries()
    )


def require_known(context: Context, member: Library) -> None:
    if member.name in _BUILT_IN or array_function(member.name) or has_members(member.name):
        return
    of_arrays = [
        x for x in (*functions.FUNCTIONS, *entries()) if not x.startswith((METHOD, UFUNC_METHOD))
    ]
    known = (*_BUILT_IN, *of_arrays)
    module, _, name = member.name.partition(".")
    name = name.partition(".")[0]
    hint = HINTS.get(name) or "write it with loops, or call it outside the kernel"
    if name not in HINTS and name not in dir(Library(module).load()):
        alike = (str(Library(x)).rpartition(".")[2] for x in known if x.startswith(f"{module}."))
        hint = suggest(name, alike) or "check its spelling"
    elif name not in HINTS and module == "numpy":
        from difflib import get_close_matches

        alike = (x.removeprefix("numpy.") for x in of_arrays if x.startswith("numpy."))
        for near in get_close_matches(name, sorted(alike), n=1, cutoff=0.65):
            hint = f"the nearest that works is np.{near}; or {hint}"
    raise context.error(f"{member} is not in the kernel language", hint)
