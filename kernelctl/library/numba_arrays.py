"""The NumPy functions that only Numba's rules have, since NumPy's own mean something else."""

from kernelctl.library.primitives import Value, np, refuse, stored


def nditer(op: Value) -> Value:
    """The elements: by columns if the array is laid out so, and otherwise by rows."""
    if not isinstance(op, np.ndarray):
        refuse(f"np.nditer takes one array, not {op!r}", "zip the arrays' .flat")
    a = stored(op)
    if a.ndim > 1:
        a = a.T if a.flags.f_contiguous else a
    return a.flat
