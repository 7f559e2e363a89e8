"""Arrays over the memory of something else."""

from kernelctl.language import f64, u8
from kernelctl.library.primitives import Value, as_array, np, require
from kernelctl.library.registry import implements
from kernelctl.library.strings.primitives import points


def _bytes_of(buffer: Value) -> Value:
    if isinstance(buffer, bytes):
        codes = points(buffer)
        return np.broadcast_to(codes, codes.shape)  # which is read-only
    a = as_array(buffer)
    require(a.flags.c_contiguous, "frombuffer takes only a C-contiguous array")
    return a.ravel().view(u8)


@implements("numpy.frombuffer", view=True)
def frombuffer(buffer: Value, dtype: Value = f64, count: Value = -1, offset: Value = 0) -> Value:
    data, size = _bytes_of(buffer), np.dtype(dtype).itemsize
    total = len(data)
    require(0 <= offset <= total, "the offset {0} is outside a buffer of {1} bytes", offset, total)
    left = total - offset
    require(count >= 0 or left % size == 0, "{0} bytes are no whole number of elements", left)
    require(count <= left // size, "a buffer of {0} bytes has no {1} elements", left, count)
    return data[offset : offset + (left if count < 0 else count * size)].view(dtype)
