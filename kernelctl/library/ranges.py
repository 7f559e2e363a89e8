"""The methods of `range` and `slice`."""

from kernelctl.library.primitives import Value, as_element, as_integer, np, require, stored


def _within(bound: Value, length: Value, low: Value, high: Value) -> Value:
    return max(bound + length, low) if bound < 0 else min(bound, high)


def slice_indices(key: Value, length: Value) -> Value:
    length = as_integer(length, "a length")
    step = 1 if key.step is None else key.step
    require(length >= 0, "the length of a sequence cannot be {0}", length)
    require(step != 0, "a slice's step cannot be zero")
    low, high = (0, length) if step > 0 else (-1, length - 1)
    first, last = (low, high) if step > 0 else (high, low)
    start = first if key.start is None else _within(key.start, length, low, high)
    stop = last if key.stop is None else _within(key.stop, length, low, high)
    return start, stop, step


def range_slice(numbers: Value, key: Value) -> Value:
    start, stop, step = slice_indices(key, len(numbers))
    first, stride = numbers.start, numbers.step
    return range(first + start * stride, first + stop * stride, step * stride)


def range_array(numbers: Value, dtype: Value = None) -> Value:
    items = np.arange(numbers.start, numbers.stop, numbers.step)
    if dtype is not None and len(numbers):  # both ends have to fit
        as_element(numbers[0], dtype)
        as_element(numbers[-1], dtype)
    return stored(items if dtype is None else items.astype(dtype))


def range_contains(numbers: Value, x: Value) -> Value:
    if not isinstance(x, (int, float, np.generic)):
        return False
    start, stop, step = numbers.start, numbers.stop, numbers.step
    is_inside = start <= x < stop if step > 0 else stop < x <= start
    return bool(is_inside and int(x) == x and (int(x) - start) % step == 0)


def range_equals(numbers: Value, other: Value) -> Value:
    if isinstance(other, np.ndarray):
        return range_array(numbers) == other
    if not isinstance(other, range):
        return False
    count = len(numbers)
    steps_agree = count == 1 or numbers.step == other.step
    return count == len(other) and (count == 0 or (numbers.start == other.start and steps_agree))


def range_differs(numbers: Value, other: Value) -> Value:
    equal = range_equals(numbers, other)
    return ~equal if isinstance(other, np.ndarray) else not equal
