"""Histograms of points with several coordinates."""

from kernelctl.language import f64, i64
from kernelctl.library.numpy.axes import along
from kernelctl.library.primitives import (
    Value,
    as_array,
    as_axes,
    as_constant,
    as_integer,
    is_known,
    limit,
    np,
    refuse,
    require,
    stored,
    window,
)
from kernelctl.library.registry import implements


def _edges(x: Value, bins: Value, limits: Value) -> Value:
    """Unlike those of one coordinate, they take their type from the limits alone."""
    if np.ndim(bins):
        return np.histogram_bin_edges(x, bins)
    if limits is None:
        return np.histogram_bin_edges(x, as_integer(bins, "the number of bins"))
    like = np.empty(0, np.result_type(limits[0], limits[1], 0.0))
    return np.histogram_bin_edges(like, as_integer(bins, "the number of bins"), limits)


def _histogram(columns: Value, bins: Value, limits: Value, density: Value, weights: Value) -> Value:
    """Each axis has two more bins at first, for what falls outside it."""
    rank, size = len(columns), len(columns[0])
    for items in bins, limits:
        if items is not None:
            require(len(items) == rank, "{0} items do not fit {1} coordinates", len(items), rank)
    edges = [
        _edges(columns[k], bins[k], None if limits is None else limits[k]) for k in range(rank)
    ]
    cells, shape, count = i64(0), [len(x) + 1 for x in edges], 1
    for k in as_axes(None, rank):
        if columns[k].ndim != 1:
            refuse(f"a coordinate must be 1-D, not {columns[k]!r}", "use ravel")
        require(len(columns[k]) == size, "coordinates of {0} and {1} points", size, len(columns[k]))
        x = window(columns[k], 0, 0, size)
        cells = cells * shape[k] + np.searchsorted(edges[k], x, "right") - (x == edges[k][-1])
        count = count * shape[k]
    totals = stored(np.bincount(cells, weights, count).astype(f64)).reshape(shape)
    totals = totals[(slice(1, -1),) * rank]
    if density is not None and as_constant(density, "'density'"):
        shares = totals
        for k in as_axes(None, rank):
            shares = shares / along(np.diff(edges[k]), k, rank)
        return stored(shares / np.sum(totals)), edges
    return totals, edges


@implements("numpy.histogram2d")
def histogram2d(
    x: Value,
    y: Value,
    bins: Value = 10,
    range: Value = None,
    density: Value = None,
    weights: Value = None,
) -> Value:
    columns = stored(as_array(x)), stored(as_array(y))
    if not isinstance(bins, tuple) and np.ndim(bins) == 1:
        limit(len(bins) > 2, "two items are the bins of each axis: write them as a tuple")
    is_pair = len(bins) == 2 if isinstance(bins, tuple) else np.ndim(bins) == 2
    totals, edges = _histogram(columns, bins if is_pair else (bins, bins), range, density, weights)
    return totals, edges[0], edges[1]


def _columns(sample: Value, bins: Value, limits: Value) -> Value:
    """A rank is a constant, so something has to show how many coordinates a point has."""
    if isinstance(sample, tuple):
        return [stored(x.astype(np.result_type(*sample))) for x in [as_array(x) for x in sample]]
    if isinstance(sample, list):
        refuse("the number of coordinates must be a constant", "give them as a tuple")
    points = stored(as_array(sample))
    if points.ndim == 1:
        return (points,)
    rank = (*[len(x) for x in (bins, limits) if isinstance(x, tuple)], points.shape[1])[0]
    if not is_known(rank):
        refuse("the number of coordinates must be a constant", "give 'bins' as a tuple")
    require(points.shape[1] == rank, "points of {0} do not fit {1} axes", points.shape[1], rank)
    return [points[:, k] for k in range(rank)]


@implements("numpy.histogramdd")
def histogramdd(
    sample: Value,
    bins: Value = 10,
    range: Value = None,
    density: Value = None,
    weights: Value = None,
) -> Value:
    columns = _columns(sample, bins, range)
    bins = bins if isinstance(bins, (tuple, list, np.ndarray)) else (bins,) * len(columns)
    totals, edges = _histogram(columns, bins, range, density, weights)
    return totals, list(edges)
