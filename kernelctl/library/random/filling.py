"""One number or an array of them, as `size` and the parameters' shapes ask."""

from kernelctl.language import f64, i64, prange
from kernelctl.library.primitives import (
    Value,
    as_operand,
    at,
    flat,
    np,
    refuse,
    require,
    scratch,
    set_at,
    stretched,
)


def parameter(x: Value, dtype: Value = f64) -> Value:
    """A number or an array with memory."""
    x = as_operand(x)
    if x.dtype.kind not in ("b", "i", "u") and (x.dtype.kind != "f" or dtype is i64):
        refuse(f"this parameter of a distribution cannot be {x!r}", f"convert it to {dtype}")
    return scratch(x.astype(dtype)) if x.ndim else dtype(x)


def demand(holds: Value, message: Value) -> Value:
    require(holds.all() if np.ndim(holds) else holds, message)


def is_single(size: Value, *parameters: Value) -> Value:
    return size is None and True not in [x.ndim > 0 for x in parameters]


def result_for(size: Value, dtype: Value, *parameters: Value) -> Value:
    if size is not None:
        return np.empty(size, dtype)
    joined: Value = 0.0
    for x in parameters:
        joined = joined + x
    return np.empty(joined.shape, dtype)


def fill(source: Value, draw: Value, out: Value, parameters: Value, *whole: Value) -> Value:
    """`draw(source, *whole, *elements)` for each element of a new array, in row-major order.

    A counter-based source gives each element a stream, so the loop gets lanes and threads.
    """
    cells = flat(out)
    rows = [scratch(flat(stretched(x, out.shape))) if x.ndim else x for x in parameters]
    if source.engine == "counter":
        key = source.word()
        for i in prange(len(cells)):
            own = source.keyed(key, i)
            set_at(cells, i, draw(own, *whole, *[at(x, i) if x.ndim else x for x in rows]))
        return out
    if source.engine == "legacy":
        source = source.with_spare(source.read_spare())
    for i in range(len(cells)):
        set_at(cells, i, draw(source, *whole, *[at(x, i) if x.ndim else x for x in rows]))
    if source.engine == "legacy":
        source.write_spare(source.spare)
    return out


def _sample(source: Value, name: Value, *parameters: Value) -> Value:
    return source.sample(name, *parameters)


def drawn(source: Value, name: Value, dtype: Value, size: Value, *parameters: Value) -> Value:
    """From the sampler of that name. One number is Python's."""
    if is_single(size, *parameters):
        number = source.sample(name, *parameters)
        return int(number) if dtype is i64 else float(number)
    return fill(source, _sample, result_for(size, dtype, *parameters), parameters, name)
