"""Which stores convert a number to the type that its container already holds, as in Numba.

d = {}                       The first store types a dict or a `typed.List`, and later
d[1] = np.uint8(200)         ones are converted. So is the key of a search.
d[1] += 100          # 44
a = [np.uint8(200)]          A list's type holds all that is appended, but an assignment
a[0] += 100          # 44    to an item is converted.
"""

from functools import partial, reduce
from typing import Any

from kernelctl.frontend.context import Context
from kernelctl.frontend.inference.forms import NumberForm
from kernelctl.frontend.inference.joining import AggregateForm, Form
from kernelctl.frontend.objects.inference import ITEM
from kernelctl.frontend.rules import numba_scalars as scalars
from kernelctl.frontend.values import Reference, Scalar, Tuple
from kernelctl.language import numba_typing as typing


def fitted(context: Context, value: Any, form: Form | None, truncates: bool = False) -> Any:
    """Numba refuses a lone float for an integer unless it `truncates`. Here that widens."""
    if isinstance(value, Scalar) and isinstance(form, NumberForm):
        to = reduce(typing.unified, (type.element for type, _ in form.cases))
        is_refused = value.element.is_float and to.is_integer and not truncates
        is_refused |= value.element.is_complex and not to.is_complex
        return value if is_refused else scalars.converted(context, value, to)
    parts = form.items if isinstance(form, AggregateForm) and type(form.shell) is Tuple else ()
    if isinstance(value, Tuple) and len(value.items) == len(parts):
        return value.holding(map(partial(fitted, context, truncates=True), value.items, parts))
    return value


def as_first(context: Context, column: Reference, value: Any, is_stored: bool) -> Any:
    """The first store is never converted, since each signature of its function comes by it."""
    if is_stored:
        field = column.type.field(ITEM)
        field.first_stores = field.first_stores or frozenset([context.span])
        if context.span in field.first_stores:
            return value
    return fitted(context, value, column.type.used(ITEM).form)
