"""Instances, lists and arrays that refer to each other, are overwritten in use, and escape."""

import numpy as np

from tests.fuzz.features import Program

CPU_ONLY = True

_CLASSES = """
class Box:
    def __init__(self, array):
        self.array, self.count, self.rows = array, 0, [array]

    def swap(self, array):
        old, self.array = self.array, array
        self.count += 1
        return old


def stash(box, array, depth):
    if depth > 0:
        box.rows[0] = array
        stash(box, array + 1, depth - 1)
        box.count += int(array[0])
    return box.array
"""
_BOXES = ("p", "q", "boxes[i % len(boxes)]", "boxes[-1]")
_ARRAYS = ("x", "a", "b", "{box}.array", "{box}.rows[-1]", "np.full(3, i)", "a + b", "a[::-1]")
_STEPS = (
    "a = {array}",
    "a, b = {array}, a",
    "p, q = {box}, p",
    "q = Box({array})",
    "{box}.array = {array}",
    "b = {box}.swap({array})",
    "a = stash({box}, {array}, 2)",
    "{box}.rows.append({array})",
    "{box}.rows = [{array}, {array}]",
    "{box}.rows = {box}.rows",
    "boxes[0] = Box({array})",
    "boxes.append({box})",
    "boxes = [{box}, boxes.pop()]",
    "({array})[i % 3] += 1",
    "({array})[1:] = ({array})[:-1]",
    "total += ({array})[0] + {box}.count + ({box} is {box})",
)


def _filled(rng, text):
    for hole, choices in ("{array}", _ARRAYS), ("{box}", _BOXES):
        while hole in text:
            text = text.replace(hole, rng.choice(choices), 1)
    return text


def generate(rng):
    lines = ["def fuzzed(x, steps):", "    a, b, total = x + 1, np.arange(3), np.int64(0)"]
    lines += ["    p, q = Box(a), Box(x)", "    boxes = [p, Box(b)]", "    for i in range(steps):"]
    for _ in range(rng.randint(3, 8)):
        guard = rng.choice(("", "", f"if i % 3 == {rng.randrange(3)}: "))
        lines.append(f"        {guard}{_filled(rng, rng.choice(_STEPS))}")
    lines.append("    return total, a, b, p.array, q.count, boxes[0].rows[0], len(boxes)")
    runs = [(np.arange(3) * 2, steps) for steps in (0, 1, 7)]
    return Program("\n".join(["import numpy as np", _CLASSES, *lines]), runs, number_types=False)
