"""Legalise a device function's accesses into the few forms that ir/gpu.py allows.

v = a[i, j]                    =>    v = a[i * m + j]
update p[k] multiply v         =>    a compare-and-swap loop, as no device has that atomic
"""

from dataclasses import replace

from kernelctl.analysis.aliasing import Access
from kernelctl.analysis.reductions import is_regroupable
from kernelctl.ir import nodes
from kernelctl.ir.build import (
    ZERO,
    Names,
    apply,
    bitcast,
    cast,
    constant,
    element_offset,
    multiply,
    updated,
)
from kernelctl.ir.nodes import Array, Body, Expression, Let, Load, Statement, Store, Update
from kernelctl.ir.types import I64, POINTER, U8, U32
from kernelctl.ir.walk import transform
from kernelctl.passes.gpu.arithmetic import (
    advance,
    flat_array,
    from_word,
    to_word,
    when,
    word_type,
)
from kernelctl.passes.gpu.state import Decisions
from kernelctl.transforms.context import Context


def flatten_accesses(body: Body, context: Context, decisions: Decisions) -> Body:
    """Give each access one index in elements, and no bool. Only native updates remain."""
    names, capabilities = context.names, decisions.capabilities

    def change(access: Statement) -> Body | None:
        if not isinstance(access, Access):
            return None
        array, span = access.array, access.span
        index = element_offset(array, access.indices)
        if array.bytewise:
            index = apply("shift_right", index, array.element.size.bit_length() - 1)
        flat = flat_array(array.base, U8 if array.element.is_bool else array.element)
        if isinstance(access, Update):
            if is_regroupable(access) and (access.operator, array.element) in capabilities.atomics:
                value = cast(array.element, access.value)
                return (replace(access, array=flat, indices=(index,), value=value),)
            return _exchange_loop(access, flat, index, names)
        if not array.element.is_bool:
            return (replace(access, array=flat, indices=(index,)),)
        if isinstance(access, Store):
            return (Store(flat, (index,), cast(U8, access.value), span),)
        byte = names.variable(U8)
        truth = Let(access.variable, cast(array.element, byte), span)
        return Load(byte, flat, (index,), span), truth

    return transform(body, change)


def _exchange_loop(update: Update, flat: Array, index: Expression, names: Names) -> Body:
    """Retry until no other thread changed the word that holds the element."""
    element, span, word = update.array.element, update.span, word_type(flat.element)
    pointer, seen = names.variable(POINTER), names.variable(word, "seen", mutable=True)
    first, found, label = names.variable(word), names.variable(word), names.fresh("updated")
    words, address = flat_array(pointer, word), advance(flat.base, multiply(index, element.size))

    if element.bits >= 32:
        old = from_word(element, seen)
        wanted = to_word(updated(update, old))
    else:
        byte = apply("and", bitcast(I64, address), 3)
        address, shift = advance(address, apply("negate", byte)), cast(U32, multiply(byte, 8))
        mask = apply("shift_left", constant(U32, (1 << element.bits) - 1), shift)
        old = from_word(element, apply("shift_right", seen, shift))
        moved = apply("shift_left", to_word(updated(update, old)), shift)
        wanted = apply("or", apply("and", seen, apply("not", mask)), moved)
    attempt = (
        nodes.Exchange(found, words, (ZERO,), seen, wanted, span),
        when(apply("equal", found, seen), (nodes.Leave(label, span),), span),
        nodes.Assign(seen, found, span),
    )
    return (
        Let(pointer, address, span),
        Load(first, words, (ZERO,), span),
        nodes.Declare(seen, first, span),
        nodes.Block(label, (nodes.While(attempt, span),), span),
        *([Let(update.variable, old, span)] if isinstance(update, nodes.Atomic) else []),
    )
