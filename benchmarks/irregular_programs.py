"""Ten programs of pointer chasing, containers and calls, in plain Python that Numba also takes.

irregular.py compiles each function here with one compiler or the other, and changes nothing else.
"""

import heapq
import math
from typing import NamedTuple

import numpy as np


class Graph(NamedTuple):
    starts: np.ndarray  # of each node's edges
    targets: np.ndarray
    weights: np.ndarray


class Tree(NamedTuple):
    keys: np.ndarray
    left: np.ndarray  # -1 where there is no child
    right: np.ndarray


def breadth_first(graph, source):
    depth = np.full(len(graph.starts) - 1, -1)
    depth[source] = 0
    frontier = [source]
    while frontier:
        following = []
        for node in frontier:
            for other in graph.targets[graph.starts[node] : graph.starts[node + 1]]:
                if depth[other] < 0:
                    depth[other] = depth[node] + 1
                    following.append(other)
        frontier = following
    return depth


def dijkstra(graph, source):
    distance = np.full(len(graph.starts) - 1, np.inf)
    distance[source] = 0.0
    queue = [(0.0, source)]
    while queue:
        reached, node = heapq.heappop(queue)
        if reached > distance[node]:
            continue
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            other, length = graph.targets[edge], reached + graph.weights[edge]
            if length < distance[other]:
                distance[other] = length
                heapq.heappush(queue, (length, other))
    return distance


def find(parent, node):
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


def union_find(count, edges):
    parent, size = np.arange(count), np.ones(count, np.int64)
    for k in range(len(edges)):
        first, second = find(parent, edges[k, 0]), find(parent, edges[k, 1])
        if first != second:
            if size[first] < size[second]:
                first, second = second, first
            parent[second] = first
            size[first] += size[second]
    return np.array([find(parent, node) for node in parent])


def nearest_neighbours(points, queries, count):
    found = np.empty((len(queries), count), np.int64)
    for q in range(len(queries)):
        heap = [(-np.inf, -1)] * count
        for p in range(len(points)):
            distance = 0.0
            for axis in range(points.shape[1]):
                distance += (points[p, axis] - queries[q, axis]) ** 2
            if -distance > heap[0][0]:
                heapq.heapreplace(heap, (-distance, p))
        for k in range(count):
            found[q, count - 1 - k] = heapq.heappop(heap)[1]
    return found


def group_by(keys, values):
    totals, counts = {}, {}
    for i in range(len(keys)):
        if keys[i] in totals:
            totals[keys[i]] += values[i]
            counts[keys[i]] += 1
        else:
            totals[keys[i]] = values[i]
            counts[keys[i]] = 1
    means = np.empty(len(totals))
    for k, (key, total) in enumerate(totals.items()):
        means[k] = total / counts[key]
    return means


def edit_distance(first, second):
    row = list(range(len(second) + 1))
    for i, left in enumerate(first):
        diagonal, row[0] = row[0], i + 1
        for j, right in enumerate(second):
            best = min(row[j] + 1, row[j + 1] + 1, diagonal + (left != right))
            diagonal, row[j + 1] = row[j + 1], best
    return row[-1]


def tree_walk(tree, lows, highs):
    """The sum of the keys in each range."""
    sums = np.zeros(len(lows))
    for q in range(len(lows)):
        stack = [0]
        while stack:
            node = stack.pop()
            key = tree.keys[node]
            if lows[q] <= key <= highs[q]:
                sums[q] += key
            if key > lows[q] and tree.left[node] >= 0:
                stack.append(tree.left[node])
            if key < highs[q] and tree.right[node] >= 0:
                stack.append(tree.right[node])
    return sums


def ripple(x):
    return math.sin(50 * x) * math.exp(-x) / (0.01 + x * x)


def refine(f, a, b, fa, fm, fb, whole, tolerance):
    middle = (a + b) / 2
    fl, fr = f((a + middle) / 2), f((middle + b) / 2)
    left, right = (middle - a) / 6 * (fa + 4 * fl + fm), (b - middle) / 6 * (fm + 4 * fr + fb)
    if abs(left + right - whole) <= 15 * tolerance:
        return left + right + (left + right - whole) / 15
    first = refine(f, a, middle, fa, fl, fm, left, tolerance / 2)
    return first + refine(f, middle, b, fm, fr, fb, right, tolerance / 2)


def integrate(f, a, b, tolerance):
    """Adaptive Simpson's rule."""
    fa, fm, fb = f(a), f((a + b) / 2), f(b)
    return refine(f, a, b, fa, fm, fb, (b - a) / 6 * (fa + 4 * fm + fb), tolerance)


def particles(start, steps, dt):
    """Balls that bounce in a box, with drag."""
    swarm, energy = start.copy(), 0.0
    for _ in range(steps):
        for ball in swarm:
            ball["vy"] -= (9.81 + 0.1 * ball["vy"] / ball["mass"]) * dt
            ball["x"] += ball["vx"] * dt
            ball["y"] += ball["vy"] * dt
            if ball["y"] < 0:
                ball["y"], ball["vy"] = -ball["y"], -0.9 * ball["vy"]
                ball["bounces"] += 1
            if not 0 <= ball["x"] <= 1:
                ball["vx"] = -ball["vx"]
    for ball in swarm:
        energy += ball["mass"] * (ball["vx"] ** 2 + ball["vy"] ** 2) / 2 + ball["bounces"]
    return energy


def softplus(x, sharpness):
    """As a ufunc."""
    if sharpness * x > 30:
        return x
    return math.log1p(math.exp(sharpness * x)) / sharpness


def _graph(rng, nodes, degree):
    starts = np.concatenate([[0], np.cumsum(rng.integers(1, 2 * degree, nodes))])
    return Graph(starts, rng.integers(0, nodes, starts[-1]), rng.uniform(0.1, 1, starts[-1]))


def _tree(rng, count):
    keys, left, right = rng.random(count).tolist(), [-1] * count, [-1] * count
    for new in range(1, count):
        node = 0
        while (side := left if keys[new] < keys[node] else right)[node] >= 0:
            node = side[node]
        side[node] = new
    lows = rng.random(2000)
    return Tree(*map(np.array, (keys, left, right))), lows, lows + 0.01


def _swarm(rng, count):
    names = "x", "y", "vx", "vy", "mass"
    swarm = np.zeros(count, [*((name, "f8") for name in names), ("bounces", "i8")])
    for name in names:
        swarm[name] = rng.uniform(0.1, 1, count)
    return swarm


def _text(rng, length):
    return "".join(rng.choice(list("acgt"), length))


# For each program, its arguments from a random generator.
INPUTS = {
    "breadth_first": lambda rng: (_graph(rng, 100_000, 5), 0),
    "dijkstra": lambda rng: (_graph(rng, 50_000, 5), 0),
    "union_find": lambda rng: (100_000, rng.integers(0, 100_000, (200_000, 2))),
    "nearest_neighbours": lambda rng: (rng.random((5000, 3)), rng.random((200, 3)), 16),
    "group_by": lambda rng: (rng.integers(0, 10_000, 300_000) * 7919, rng.random(300_000)),
    "edit_distance": lambda rng: (_text(rng, 1000), _text(rng, 1000)),
    "tree_walk": lambda rng: _tree(rng, 20_000),
    "integrate": lambda rng: (ripple, 0.0, 10.0, 1e-11),
    "particles": lambda rng: (_swarm(rng, 10_000), 100, 0.01),
    "softplus": lambda rng: (rng.normal(0, 10, 500_000), 2.0),
}
UFUNCS = {"softplus"}
