"""Tables of Unicode's properties and cases, from the database of the running Python."""

from functools import cache

import numpy as np

_PAST_LETTERS = 0x40000  # no letter, digit or space lies in a higher plane
_PAST_CASES = 0x20000
LONGEST_MAPPING = 3


@cache
def property_table(name: str, is_bytes: bool) -> tuple[np.ndarray, np.ndarray]:
    """The answers of a method such as `isalpha` below 256, and the codes at which they change."""
    if is_bytes:
        answers = np.array([getattr(bytes([code]), name)() for code in range(256)])
    else:
        answers = getattr(np.strings, name)(np.arange(_PAST_LETTERS, dtype=np.uint32).view("U1"))
    changes = np.flatnonzero(np.diff(answers, prepend=False, append=False))
    return answers[:256], changes.astype(np.uint32)


@cache
def case_table(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The codes that a method such as `upper` changes, and what each becomes, padded with 0."""
    change, codes, rows = getattr(str, name), [], []
    letters = np.arange(_PAST_CASES, dtype=np.uint32).view("U1")
    is_cased = np.strings.islower(letters) | np.strings.istitle(letters)
    for code in np.flatnonzero(is_cased).tolist():
        if (changed := change(chr(code))) != chr(code):
            codes.append(code)
            rows.append([*map(ord, changed.ljust(LONGEST_MAPPING, "\0"))])
    return np.array(codes, np.uint32), np.array(rows, np.uint32)
