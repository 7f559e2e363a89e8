"""Eigenvalues and eigenvectors. These call LAPACK, as NumPy does."""

from numpy import __version__ as _numpy_version

from kernelctl.language import c64, f64
from kernelctl.library.lapack import geev, syevd
from kernelctl.library.matrices import (
    as_square,
    by_columns,
    copy_to,
    new_stack,
    real_type,
    require_finite,
    require_valid,
    result_type,
)
from kernelctl.library.primitives import (
    Value,
    allocate,
    as_array,
    at,
    for_each_group,
    named,
    np,
    refuse,
    set_at,
    stored,
)
from kernelctl.library.registry import implements

# Before version 2.5, NumPy gives real arrays for a real matrix whose eigenvalues are all real.
_MAY_BE_REAL = tuple(map(int, _numpy_version.split(".")[:2])) < (2, 5)


def _spectrum(a: Value, values: Value, triangle: Value, job: Value) -> Value:
    work, found = by_columns(a, result_type(a)), allocate(values.shape, f64)
    require_valid(syevd(job, triangle, work, found), "Eigenvalues did not converge")
    copy_to(values, found)
    return work


def _eigenpairs(a: Value, values: Value, vectors: Value, triangle: Value) -> None:
    copy_to(vectors, _spectrum(a, values, triangle, "V").T)


def _triangle(name: Value) -> Value:
    if not isinstance(name, str) or name not in ("L", "U", "l", "u"):
        refuse("UPLO must be 'L' or 'U'", "write it as a literal string")
    return name


@implements("numpy.linalg.eigh")
def eigh(a: Value, UPLO: Value = "L") -> Value:
    a = as_square(a)
    vectors = new_stack(a, a.shape[-2:], result_type(a))
    values = new_stack(a, a.shape[-1:], real_type(vectors.dtype))
    for_each_group(_eigenpairs, (a, values, vectors), a.ndim - 2, _triangle(UPLO))
    return named("EighResult", values, vectors)


@implements("numpy.linalg.eigvalsh")
def eigvalsh(a: Value, UPLO: Value = "L") -> Value:
    a = as_square(a)
    values = new_stack(a, a.shape[-1:], real_type(result_type(a)))
    for_each_group(_spectrum, (a, values), a.ndim - 2, _triangle(UPLO), "N")
    return values


def _general(a: Value, values: Value, vectors: Value = None) -> None:
    work, n = by_columns(a, result_type(a)), a.shape[-1]
    require_finite(work)
    found = allocate((1 if a.dtype.kind == "c" else 2, n), work.dtype)
    columns = allocate((1, 1) if vectors is None else (n, n), work.dtype)
    job = "N" if vectors is None else "V"
    require_valid(geev(job, work, found, columns), "Eigenvalues did not converge")
    if a.dtype.kind == "c":
        copy_to(values, found[0])
        if vectors is not None:
            copy_to(vectors, columns.T)
        return
    for j in range(n):
        imaginary = at(found, 1, j)
        set_at(values, j, values.dtype.type(complex(at(found, 0, j), imaginary)))
        if vectors is not None:
            _unpack(vectors, columns, j, imaginary)


def _unpack(vectors: Value, columns: Value, j: Value, imaginary: Value) -> None:
    """Two conjugate eigenvectors share two real columns: the parts of the first of them."""
    first = j - 1 if imaginary < 0 and j > 0 else j
    is_paired = imaginary != 0 and first + 1 < columns.shape[0]
    for i in range(columns.shape[1]):
        part = np.sign(imaginary) * at(columns, first + 1, i) if is_paired else f64(0)
        set_at(vectors, (i, j), vectors.dtype.type(complex(at(columns, first, i), part)))


def complex_eigenpairs(a: Value, has_vectors: Value) -> Value:
    """A tuple of the eigenvalues, and perhaps the eigenvectors."""
    a = as_square(a)
    dtype = np.result_type(result_type(a), c64)
    values = new_stack(a, a.shape[-1:], dtype)
    results = (values, new_stack(a, a.shape[-2:], dtype)) if has_vectors else (values,)
    for_each_group(_general, (a, *results), a.ndim - 2)
    return results


def _is_real(a: Value, values: Value) -> Value:
    return _MAY_BE_REAL and as_array(a).dtype.kind != "c" and np.all(values.imag == 0)


def _real(a: Value) -> Value:
    """NumPy's is a view in double precision, and is rounded to a new array in single."""
    return stored(a.real.copy()) if a.dtype == c64 else a.real


@implements("numpy.linalg.eig")
def eig(a: Value) -> Value:
    values, vectors = complex_eigenpairs(a, True)
    if _is_real(a, values):
        return named("EigResult", _real(values), _real(vectors))
    return named("EigResult", values, vectors)


@implements("numpy.linalg.eigvals")
def eigvals(a: Value) -> Value:
    (values,) = complex_eigenpairs(a, False)
    return _real(values) if _is_real(a, values) else values
