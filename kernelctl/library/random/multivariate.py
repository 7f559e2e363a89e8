"""`multivariate_normal`: standard normal numbers, times a factor of the covariance."""

from kernelctl.library.primitives import Value, np, refuse, require, stored
from kernelctl.library.random import method
from kernelctl.library.random.distributions import standard_normal, with_last_axis
from kernelctl.library.random.filling import parameter


def _factor(cov: Value, kind: Value, is_checked: Value, tol: Value) -> Value:
    if kind == "cholesky":
        return stored(np.linalg.cholesky(cov))
    if kind == "eigh":
        values, vectors = np.linalg.eigh(cov)
        is_valid = not is_checked or not np.any(values < -tol)
    else:
        left, values, right = np.linalg.svd(cov)
        vectors = right.T if kind == "rows" else left
        is_valid = not is_checked or np.allclose((right.T * values) @ right, cov, tol, tol)
    require(is_valid, "covariance is not symmetric positive-semidefinite")
    return stored(vectors * np.sqrt(np.abs(values)))


def _correlated(
    source: Value, mean: Value, cov: Value, size: Value, check: Value, tol: Value, kind: Value
) -> Value:
    mean, cov = parameter(mean), parameter(cov)
    if (mean.ndim, cov.ndim) != (1, 2):
        refuse("'mean' must be a vector, and 'cov' a matrix", "draw for each mean in a loop")
    if not isinstance(check, str) or check not in ("warn", "raise", "ignore"):
        refuse("'check_valid' must be 'warn', 'raise' or 'ignore'", "write it as a literal string")
    require(cov.shape == (len(mean), len(mean)), "cov must be square, and as long as mean")
    normals = standard_normal(source, with_last_axis(size, len(mean)))
    return stored(mean + normals @ _factor(cov, kind, check == "raise", tol).T)


@method("modern")
def multivariate_normal(
    source: Value,
    mean: Value,
    cov: Value,
    size: Value = None,
    check_valid: Value = "warn",
    tol: Value = 1e-8,
    *,
    method: Value = "svd",
) -> Value:
    if not isinstance(method, str) or method not in ("svd", "eigh", "cholesky"):
        refuse("the method must be 'svd', 'eigh' or 'cholesky'", "write it as a literal string")
    return _correlated(source, mean, cov, size, check_valid, tol, method)


@method("legacy", "multivariate_normal")
def legacy_multivariate_normal(
    source: Value,
    mean: Value,
    cov: Value,
    size: Value = None,
    check_valid: Value = "warn",
    tol: Value = 1e-8,
) -> Value:
    """It takes the rows of the SVD's right factor, where a Generator takes the left."""
    return _correlated(source, mean, cov, size, check_valid, tol, "rows")
