"""The methods of numbers and tuples."""

from kernelctl.library.primitives import Value, np, refuse, require


def _magnitude(x: Value, name: Value) -> Value:
    if not isinstance(x, (int, np.integer)):
        refuse(f"{x!r} has no method '{name}'", "convert it with int()")
    return np.uint64(abs(int(x)))


def _ones(bits: Value) -> Value:
    bits -= (bits >> 1) & 0x5555555555555555
    bits = (bits & 0x3333333333333333) + ((bits >> 2) & 0x3333333333333333)
    bits = (bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0F
    return int(np.uint8((bits * 0x0101010101010101) >> 56))


def bit_count(x: Value) -> Value:
    return _ones(_magnitude(x, "bit_count"))


def bit_length(x: Value) -> Value:
    bits = _magnitude(x, "bit_length")
    for shift in (1, 2, 4, 8, 16, 32):
        bits |= bits >> shift
    return _ones(bits)


def is_integer(x: Value) -> Value:
    return bool(x - np.trunc(x) == 0) if np.result_type(x).kind == "f" else True


def conjugate(x: Value) -> Value:
    if isinstance(x, (complex, np.complexfloating)):
        return np.conjugate(x) if isinstance(x, np.generic) else complex(x.real, -x.imag)
    return int(x) if isinstance(x, bool) else x


def item(x: Value, *index: Value) -> Value:
    if index:
        return item(x.flat[index[0]] if len(index) == 1 else x[index])
    if isinstance(x, np.ndarray):
        require(x.size == 1, "item() needs an array of one element, not {0}", x.size)
        return item(x[(0,) * x.ndim])
    kind = np.result_type(x).kind
    if kind == "c":
        return complex(x)
    return float(x) if kind == "f" else bool(x) if kind == "b" else int(x)


def count(items: Value, wanted: Value, /) -> Value:
    found = 0
    for each in items:
        found += int(each == wanted)
    return found


def index(items: Value, wanted: Value, /) -> Value:
    for position, each in enumerate(items):
        if each == wanted:
            return position
    raise ValueError("the value is not in the tuple")
