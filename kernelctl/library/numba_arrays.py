"""The NumPy functions that only Numba's rules have, since NumPy's own mean something else."""

from kernelctl.library.numpy.eigenvalues import complex_eigenpairs
from kernelctl.library.primitives import Value, as_array, np, refuse, require, stored


def nditer(op: Value) -> Value:
    """The elements: by columns if the array is laid out so, and otherwise by rows."""
    if not isinstance(op, np.ndarray):
        refuse(f"np.nditer takes one array, not {op!r}", "zip the arrays' .flat")
    a = stored(op)
    if a.ndim > 1:
        a = a.T if a.flags.f_contiguous else a
    return a.flat


def _eigenpairs(a: Value, has_vectors: Value) -> Value:
    """Those of a real matrix are real."""
    results = complex_eigenpairs(a, has_vectors)
    if as_array(a).dtype.kind == "c":
        return results
    message = "this real matrix has complex eigenvalues: convert it to complex first"
    require(np.all(results[0].imag == 0), message)
    return [x.real.copy() for x in results]


def eig(a: Value) -> Value:
    return _eigenpairs(a, True)


def eigvals(a: Value) -> Value:
    return _eigenpairs(a, False)[0]
