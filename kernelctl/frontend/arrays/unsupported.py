"""What to write in place of the NumPy functions that are not in the language."""

_ORDER = "order the data outside the kernel; np.min, np.max, np.argmin and np.argmax work"
_SELECT = "use np.where(mask, a, b) or np.count_nonzero; to collect indices, write a loop"
_BY_GROUP = {
    "sort argsort partition argpartition median percentile quantile unique": _ORDER,
    "nonzero flatnonzero argwhere extract compress select": _SELECT,
    "einsum tensordot inner vdot kron": "use @, np.dot, np.outer, or (a * b).sum(axis=...)",
    "nansum nanmean nanstd nanvar nanprod": "reduce np.where(np.isnan(a), 0, a)",
    "nanmin nanmax nanargmin nanargmax": "reduce np.where(np.isnan(a), np.inf, a), or with -np.inf",
    "tile repeat broadcast_to meshgrid": "broadcast with a[:, None] and b[None, :]",
    "pad": "make the larger array with np.zeros, and assign to a slice of it",
    "append insert column_stack dstack block": "use np.concatenate, np.hstack or np.vstack",
    "split array_split hsplit vsplit delete": "take slices, as in a[:k] and a[k:]",
    "diagonal fill_diagonal": "use np.diag, or index with i = np.arange(n), as in a[i, i]",
    "squeeze": "index the axis with 0, or use reshape",
    "moveaxis rollaxis rot90": "use np.transpose and np.flip",
    "take put take_along_axis": "index with the array, as in a[indices]",
    "average": "use np.mean, or np.sum(a * weights) / np.sum(weights)",
    "ptp": "use np.max(a) - np.min(a)",
    "cov corrcoef": "subtract the mean, and use d.T @ d",
    "allclose array_equal": "use np.isclose(a, b).all() or (a == b).all()",
    "convolve correlate gradient": "add shifted slices, as in a[2:] - a[:-2]",
    "bincount histogram": "write a prange with counts[index] += 1",
    "cross": "write the three components, as in a[1] * b[2] - a[2] * b[1]",
    "linalg": "np.linalg.norm, @ and np.dot work; write a solver by rows, or call it outside",
    "add subtract multiply divide minimum maximum": "use its outer, or np.sum, np.max or np.cumsum",
    "fft": "call it outside the kernel; complex numbers are not supported",
    "flat": "use a.ravel()",
    "item tolist": "index the array, as in a[0]",
}
HINTS = {name: hint for names, hint in _BY_GROUP.items() for name in names.split()}
