"""What structured arrays do to each of their fields. frontend/arrays/records.py calls these."""

from kernelctl.library.primitives import Value, np


def take(field: Value, key: Value) -> Value:
    return field[key]


def take_record(field: Value, key: Value) -> Value:
    """With an axis of one element in place of those that `key` fixes."""
    return field[(*key, None)]


def put(field: Value, key: Value, value: Value) -> None:
    field[key] = value


def copy(field: Value) -> Value:
    return field.copy()


def concatenate(fields: Value) -> Value:
    return np.concatenate(fields)


def equal(first: Value, second: Value) -> Value:
    return np.all(first == second)
