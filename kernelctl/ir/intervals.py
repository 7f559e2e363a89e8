"""Interval arithmetic on integers, exact and so free of any width."""

from kernelctl.ir.types import Type, limits

Interval = tuple[int, int]  # the least and the greatest value

_LONGEST_SHIFT = 128  # past any width


def hull(first: Interval, second: Interval) -> Interval:
    return min(first[0], second[0]), max(first[1], second[1])


def lies_in(inner: Interval, outer: Interval | Type) -> bool:
    low, high = limits(outer) if isinstance(outer, Type) else outer
    return low <= inner[0] and inner[1] <= high


def clipped(interval: Interval, outer: Interval) -> Interval:
    """Each end, moved into `outer`."""
    return min(max(interval[0], outer[0]), outer[1]), max(min(interval[1], outer[1]), outer[0])


def magnitude(interval: Interval) -> int:
    return max(-interval[0], interval[1])


def result_interval(operator: str, first: Interval, last: Interval) -> Interval | None:
    """What an operator can give before it wraps. For a select, the operands are its two choices."""
    (low, high), (other_low, other_high) = first, last
    match operator:
        case "add":
            return low + other_low, high + other_high
        case "subtract":
            return low - other_high, high - other_low
        case "negate":
            return -high, -low
        case "select":
            return hull(first, last)
        case "min":
            return min(low, other_low), min(high, other_high)
        case "max":
            return max(low, other_low), max(high, other_high)
        case "absolute":
            return 0, magnitude(first)
        case "multiply":
            corners = [a * b for a in first for b in last]
            return min(corners), max(corners)
        case "and" if low >= 0 or other_low >= 0:
            return 0, min(b for a, b in (first, last) if a >= 0)
        case "and" | "or" | "xor":
            least, most = hull(first, last)
            top = 1 << max(most, ~least, 0).bit_length()
            return -top if least < 0 else 0, top - 1
        case "modulo":
            return min(other_low + 1, 0), max(other_high - 1, 0)
        case "floor_divide" if other_low >= 0:
            least = max(other_low, 1)
            return min(low // least, 0), max(high // least, 0)
        case "floor_divide":
            return -magnitude(first), magnitude(first)
        case "shift_right" if other_low >= 0:
            count = min(other_low, _LONGEST_SHIFT)
            return min(low >> count, 0), max(high >> count, 0)
        case "shift_left" if other_low >= 0 and other_high <= _LONGEST_SHIFT:
            return result_interval("multiply", first, (1 << other_low, 1 << other_high))
    return None
