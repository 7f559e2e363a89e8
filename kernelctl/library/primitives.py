"""What library functions are built from, besides the language and each other.

These never run: frontend/lowering/primitives.py lowers each call. Library code is the kernel
language, expanded in place at the user's call, with these differences:

- An array stays lazy when it is named, passed or returned, so it fuses with the user's expression.
  Each use computes it again, until it is indexed, named in a loop or given to `stored`. One that
  crosses a run-time branch must be stored.
- Errors, faults and remarks point at the user's call.
- A loop over a tuple is unrolled, and a list comprehension makes a tuple.
- An f-string is made at compile time. It shows constants and types; `{x!r}` describes any value.

A result of unknown length is `a[mask]`, or `np.empty` of a count that an earlier loop found.
"""

from types import ModuleType
from typing import Any

Value = Any  # a kernel's value, whose type is known only when the function is lowered

np: Any = ModuleType("numpy")  # the compiler knows NumPy by name, and need not import it


# Errors


def refuse(message: Value, hint: Value) -> Value:
    """A CompileError, wherever this is lowered."""


def require(condition: Value, message: Value, *integers: Value) -> Value:
    """A ValueError fault unless `condition` holds. `{0}`, `{1}`... show the integers."""


def require_else(condition: Value, exception: Value, message: Value) -> Value:
    """`require`, with the exception that has a name such as "numpy.linalg.LinAlgError"."""


def limit(condition: Value, message: Value, *integers: Value) -> Value:
    """The same where NumPy would go on, so no `except` catches it."""


def require_same(first: Value, second: Value, axes: Value, message: Value) -> Value:
    """An error, or else a fault, unless two shapes agree on `axes`. `{}` shows each shape."""


# Arguments, each with the usual error for a wrong one


def as_array(a: Value) -> Value:
    """An array, also from numbers that are written out."""


def as_operand(a: Value) -> Value:
    """An array or a number. A Python number takes its default dtype, as in `np.asarray`."""


def as_number(x: Value) -> Value:
    """A number, as it is."""


def as_integer(x: Value, role: Value) -> Value:
    """A Python integer of 64 bits, as `operator.index` gives."""


def as_extent(x: Value) -> Value:
    """An integer that is valid as an array's extent, or else a fault."""


def as_element(x: Value, dtype: Value) -> Value:
    """A number converted as a store converts it, with a fault if it does not fit."""


def as_constant(x: Value, role: Value) -> Value:
    """An integer that is known at compile time."""


def as_axis(axis: Value, rank: Value) -> Value:
    """A constant axis, counted from 0."""


def as_axes(axis: Value, rank: Value) -> Value:
    """A tuple of them, from one, several or None for all."""


def is_known(x: Value) -> Value:
    """Whether a number is a constant."""


def is_lazy(a: Value) -> Value:
    """Whether it is an array that has no memory."""


def is_short(extent: Value) -> Value:
    """Whether the source shows that an extent is at most 1."""


def length(numbers: Value) -> Value:
    """How many numbers a `range` has."""


def bit_cast(x: Value, dtype: Value) -> Value:
    """A number's bits as another type of the same size."""


def greatest_extents(shape: Value) -> Value:
    """Constants that the extents never exceed, as 3 for `a[i : i + 3]`. None if one is unknown."""


def prefer_constant_shape(a: Value, rank: Value, is_repeated: Value) -> Value:
    """Ask for a variant of the kernel in which the last `rank` extents are constants, if they turn
    out to be small. That pays only in a loop, or for work that `is_repeated` in another way."""


def named(name: Value, *items: Value) -> Value:
    """One of NumPy's named tuples, such as "QRResult"."""


def sorting_network(integers: Value) -> Value:
    """A tuple of integers of one type, sorted with no branch."""


# Lazy arrays. A shape here holds the extents of arrays, or those from `as_extent`.


def indices(shape: Value) -> Value:
    """For each axis, an i64 array of that shape whose elements are their index along it."""


def each(function: Value, operands: Value, *arguments: Value) -> Value:
    """`function(*elements, *arguments)` for the elements of `operands`, as a ufunc broadcasts.

    An array among `arguments` is passed whole, to be read.
    """


def reduce_axes(
    function: Value, a: Value, axis: Value, keepdims: Value, dtype: Value, *arguments: Value
) -> Value:
    """`function(group, dtype, *arguments)` as a `dtype`, for each group of elements along `axis`.

    A group is a lazy array of the reduced axes, or a number if there are none.
    """


def fold(operator: Value, a: Value, start: Value = None, *, order: Value = "any") -> Value:
    """All elements, converted to the type of `start` and combined by an operator of the IR.

    `start` is the operator's identity by default. `order` is "any", "serial", or "compensated"
    for a float sum that keeps its rounding errors.
    """


def scan(operator: Value, a: Value, axis: Value, dtype: Value) -> Value:
    """The running results of an operator along `axis`. None flattens the array."""


def sum_of_products(a: Value, b: Value, labels: Value, message: Value) -> Value:
    """`labels` names the axes of `a`, `b` and the result by integers. The others are summed.

    Those must agree, or `message` shows both shapes. Negative labels lead, and broadcast.
    """


def einstein_sum(arguments: Value, dtype: Value, out: Value, order: Value, casting: Value) -> Value:
    """What `np.einsum` gives or stores to `out`."""


def layer(a: Value, axis: Value, index: Value) -> Value:
    """The elements at an index of one axis, which is known to be in range."""


def true_indices(mask: Value) -> Value:
    """A new matrix with a column of indices for each true element, in row-major order."""


# Memory


def stored(a: Value) -> Value:
    """The array with memory, in the order that NumPy would give it."""


def scratch(a: Value) -> Value:
    """The same, where no result can show its order."""


def repeatable(a: Value) -> Value:
    """The array in a form that is cheap to read twice, and has the same bits each time."""


def in_rows(a: Value) -> Value:
    """A lazy array, to be row-major when it is stored. Anything else stays as it is."""


def allocate(shape: Value, dtype: Value, like: Value = (), order: Value = "K") -> Value:
    """A new array whose axes are ordered as NumPy's `order` does after the arrays `like`."""


def apart(x: Value, target: Value) -> Value:
    """A number, or an array with memory that no store to `target` changes."""


def place(target: Value, piece: Value, axis: Value, start: Value) -> Value:
    """Copy `piece` into a new array, from `start` along `axis`. It is known to fit."""


def copy_flat(target: Value, a: Value) -> Value:
    """Copy the elements in row-major order, in serial loops, to a new vector that has room."""


def at(a: Value, *index: Value) -> Value:
    """The element at an index that is known to be in range, or the view of further axes."""


def set_at(a: Value, index: Value, x: Value) -> Value:
    """Store at an index that is known to be in range: an integer, or a tuple of them."""


def writable(a: Value) -> Value:
    """The user's array, which is about to be changed in place. An error if it is read-only."""


def for_each_group(
    function: Value, arrays: Value, rank: Value, *arguments: Value, broadcasts: Value = False
) -> Value:
    """`function(*groups, *arguments)` in any order, for each index of the first `rank` axes.

    The arrays agree on those axes, and a group is what is left of one. The calls are independent.
    With `broadcasts`, any array but the first may have the extent 1 on them.
    """


def for_each_index(function: Value, shape: Value, *arguments: Value) -> Value:
    """`function(*index, *arguments)` in any order. The calls are independent, and nothing tests
    that. The extents are any integers."""


def is_in_loop() -> Value:
    """Whether the source shows a loop around this call."""


def thread_count() -> Value:
    """How many threads a `prange` here could have. Inside another, it is the constant 1."""


# Calls


def shared(function: Value, *arguments: Value) -> Value:
    """Call a large function, of which a kernel for the CPU has one copy for each set of types.

    It takes stored arrays, numbers and tuples of them, and returns nothing. A number loses its
    value and bounds. No `except` catches its faults, so the caller checks the arguments.
    """


# Views


def sliced(a: Value, axis: Value, start: Value, stop: Value, step: Value = None) -> Value:
    """Python's slice, on one axis."""


def window(a: Value, axis: Value, start: Value, count: Value) -> Value:
    """`count` elements along one axis, which are known to be in range."""


def last_diagonal(a: Value) -> Value:
    """Of the last two axes. It is read-only, as the next three are."""


def stretched(a: Value, shape: Value) -> Value:
    """The array broadcast to a shape, with an error or a fault if it does not fit."""


def slid(a: Value, axis: Value, count: Value, width: Value) -> Value:
    """`count` windows along an axis, each along a new last one. They are known to fit."""


def restrided(a: Value, shape: Value, strides: Value) -> Value:
    """From the first element of `a`, with strides in bytes that are known to stay inside it."""


def flat_iterator(a: Value) -> Value:
    """`a.flat`."""


def strides_of(a: Value) -> Value:
    """In bytes."""


def flat(a: Value) -> Value:
    """`np.ravel`, where no result can show whether it is a view or a copy."""


# C functions, which foreign.py finds


def call_c(name: Value, dtype: Value, *arguments: Value) -> Value:
    """Call "provider:symbol", which returns a `dtype` or None. GPUs and exported code refuse it.

    A number is passed in its own type. An array is passed as the address of its first element, and
    any of its elements may be read or written.
    """


def address_in_c(name: Value) -> Value:
    """The address of "provider:&symbol", as an i64."""


def can_call_c(provider: Value) -> Value:
    """Whether it is installed, and the target can call it. It costs nothing at run time."""


# Printing


def gather(x: Value) -> Value:
    """Send the host one element of an array or a string that is about to be printed."""


def show(x: Value, conversion: Value = "s") -> Value:
    """Print one value, with no newline. `conversion` is as in an f-string."""
