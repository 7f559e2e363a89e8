"""Random operations on a list, a dict, a set, a heap and a deque, some of them arguments."""

import numpy as np

from tests.fuzz.features import Program

CPU_ONLY = True
SEEDS = 4

_NUMBERS = ("k", "i", "k % 5", "len(a)", "-k", "i - 3", "3")
_STEPS = (
    "a.append({x})",
    "a.insert({x}, {y})",
    "if a: t += a.pop({x} % len(a))",
    "t += a[{x} % 3 - 1]",
    "a[{x}:{y}] = [i, k]",
    "del a[{x} : {y} : {step}]",
    "a = a[:: {step}] + [{x}]",
    "a.sort(key=lambda v: v % 3, reverse={x} > 2)",
    "a, h = h, a",
    "t += a.count({x}) + ({y} in a) + (a < h)",
    "d[{x}] = d.get({y}, 0) + 1",
    "t += d.pop({x}, 0) + d.setdefault({y}, i)",
    "if {x} in d: del d[{x}]",
    "if d and {x} > 2: t += d.popitem()[0]",
    "t += d[{x} % 2]",
    "t += sum(u * v for u, v in d.items()) % 7",
    "s.add(({x}, {y}))",
    "s.discard(({x}, {y}))",
    "s ^= {{({x}, 3), (3, {y})}}",
    "heapq.heappush(h, {x})",
    "if len(h) > 2: t += heapq.heappop(h)",
    "t += heapq.heappushpop(h, {x})",
    "q.appendleft({x})",
    "if q and {x} > 1: t += q.pop()",
    "q.rotate({x})",
    "g[{x} % 2].append({y})",
    "g[{x} % 2] = a",
)


def generate(rng):
    def step():
        x, y = rng.choices(_NUMBERS, k=2)
        return rng.choice(_STEPS).format(x=f"({x})", y=f"({y})", step=rng.choice([-2, -1, 2, 3]))

    lines = ["import heapq", "from collections import deque", "def fuzzed(keys, a, d):"]
    lines += ["    t, s, h, q, g = 0, set(), [], deque(), [[], [1]]"]
    lines += ["    for i in range(len(keys)):", "        k = int(keys[i])"]
    lines += [f"        {step()}" for _ in range(rng.randint(3, 7))]
    runs = [
        (np.array(rng.choices(range(12), k=length), np.int64), [4, 1, 2], {0: 1, 7: 2})
        for length in (0, 3, 60)
    ]
    return Program("\n".join([*lines, "    return t, a, s, h, q, g"]), runs)
