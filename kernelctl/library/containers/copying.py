"""`copy.copy` and `copy.deepcopy`, of containers and of what never changes."""

from kernelctl.library.containers.dicts import Dict
from kernelctl.library.containers.primitives import address_of, kind_of, limit
from kernelctl.library.containers.sets import Set
from kernelctl.library.primitives import Value, np, refuse

_CHANGING = ("list", "deque", "dict", "set")


def _is_atom(x: Value) -> Value:
    return x is None or kind_of(x) == "number" or isinstance(x, (str, bytes))


def _unchanged(x: Value) -> Value:
    """A value of which no part can change, so that it serves as its own copy."""
    if isinstance(x, tuple) or kind_of(x) == "tuple":
        for item in x:
            _unchanged(item)
    elif not _is_atom(x):
        hint = "write the copy with a comprehension, dataclasses.replace or an array's copy()"
        refuse(f"the module copy cannot copy {x!r} here", hint)
    return x


def copy(x: Value) -> Value:
    if isinstance(x, np.ndarray):
        return np.array(x)
    return x.copy() if kind_of(x) in _CHANGING else x if isinstance(x, tuple) else _unchanged(x)


def deepcopy(x: Value) -> Value:
    return np.array(x) if isinstance(x, np.ndarray) else _deep(x, Set())


def _deep(x: Value, seen: Value) -> Value:
    """`seen` has the address of each container that has been copied."""
    if kind_of(x) not in _CHANGING:
        return _unchanged(x)
    if kind_of(x) == "set":
        keys = Set()
        for item in x:
            keys.add(_unchanged(item))
        return x._like(keys)
    result, copies = x.copy(), Dict()
    if kind_of(x) == "dict":
        for key, value in x.items():
            result[_unchanged(key)] = _part(value, copies, seen)
    else:
        for k in range(len(x)):
            result[k] = _part(x[k], copies, seen)
    return result


def _part(x: Value, copies: Value, seen: Value) -> Value:
    """One that is twice in a container, as after `[row] * 2`, is twice in its copy."""
    if kind_of(x) not in _CHANGING:
        return _unchanged(x)
    address = address_of(x)
    if address not in copies:
        limit(address not in seen, "deepcopy cannot copy a container that two others share")
        seen.add(address)
        copies[address] = _deep(x, seen)
    return copies[address]
