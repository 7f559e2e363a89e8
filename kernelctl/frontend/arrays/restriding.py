"""Read-only views with strides of their own: diagonals, broadcasts and sliding windows.

Each gets a new root. Nothing is stored through it, so several indices may lead to one element.
"""

from collections.abc import Sequence

from kernelctl.frontend.arrays.extents import as_extent, gap, is_short, lasting
from kernelctl.frontend.arrays.pending import require_rank
from kernelctl.frontend.arrays.shapes import Shape, require_stretch
from kernelctl.frontend.context import Context
from kernelctl.frontend.scalars.numbers import choose, operate
from kernelctl.frontend.values import READ_ONLY, View
from kernelctl.ir.build import ZERO, add
from kernelctl.ir.nodes import Expression


def restrided(
    context: Context, view: View, shape: Shape, strides: Sequence[Expression], name: str
) -> View:
    """It starts at the view's first element."""
    require_rank(context, len(shape))
    array = view.as_array()
    steps = tuple([lasting(context, stride) for stride in strides])
    root = array._replace(shape=shape, strides=steps, offset=lasting(context, array.offset))
    return View.whole(root, view.origins | {READ_ONLY}, f"{name}({view.name})")


def stretched(context: Context, view: View, shape: Shape) -> View:
    require_stretch(context, view.shape, shape)
    added = len(shape) - len(view.axes)

    def stride(own: Expression, extent: Expression, wanted: Expression) -> Expression:
        if gap(extent, wanted) == 0:
            return own
        is_single = operate("equal", extent, 1)
        return ZERO if is_short(context, extent) else choose(is_single, ZERO, own)

    strides = map(stride, view.as_array().strides, view.shape, shape[added:])
    return restrided(context, view, shape, [*[ZERO] * added, *strides], "np.broadcast_to")


def slid(context: Context, view: View, axis: int, count: Expression, width: Expression) -> View:
    """`count` windows along an axis, each along a new last one. They are known to fit."""
    shape = (*view.shape[:axis], count, *view.shape[axis + 1 :], width)
    strides = view.as_array().strides
    return restrided(context, view, shape, [*strides, strides[axis]], "sliding_window_view")


def last_diagonal(context: Context, view: View) -> View:
    """Of the last two axes."""
    (*shape, rows, columns), (*strides, down, across) = view.shape, view.as_array().strides
    size = rows if rows == columns else as_extent(context, operate("min", rows, columns))
    return restrided(context, view, (*shape, size), [*strides, add(down, across)], "diagonal")
