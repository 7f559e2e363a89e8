"""`prange` loops whose independence is proved, tested or absent."""

import re

import numpy as np

from tests.support.language import assert_same, build, in_python

HEADING = "def tested(x: i64[:], y: i64[:], a: i64[:, :], g: int, h: int, w: int, q: i32):"
SCALARS = {"g": 3, "h": 5, "w": 4, "q": 4}


def kernel_of(body):
    """A bar with no space before it starts a new line of the body."""
    lines = ["n, (m, k) = len(x), a.shape", *re.split(r"(?<! )\|", body)]
    return build("\n    ".join([HEADING, *lines]))


def arguments(length=120, **scalars):
    x, y = np.arange(length) * 7 % 11, np.arange(length) % 5
    return [x, y, np.arange(400).reshape(20, 20) % 13 + 1, *(SCALARS | scalars).values()]


def assert_like_python(body, variant, **scalars):
    actual, expected = arguments(**scalars), arguments(**scalars)
    in_python(kernel_of(body), *expected)
    variant(*actual)
    for ours, theirs in zip(actual[:3], expected, strict=False):
        assert_same(ours, theirs, f"{body} with {scalars}")


PROVED = [
    "for i in prange(n): x[i - 1] = i",
    "for i in prange(n): x[i - g] = i",
    "for i in prange(n): x[(i + n // 2) % n] = i",
    "for i in prange(n // 2): x[i], x[-1 - i] = x[-1 - i], x[i]",
    "for i in prange(n // 2): x[::2][i] = x[1::2][i]",
    "for i in prange(n):| if i % 2 == 0: x[i // 2] = i",
    "for i in prange(n):| if i == 0: y[0] = x[i]",
    "for i in prange(n):| if x[i] > 0: y[0] = 9",
    "for i in prange(h):| for j in prange(w): x[i * w + j] = i",
    "for i in prange(h):| for j in prange(w): x[j * h + i] = i",
    "for i in prange(h):| for j in prange(w):|  for c in prange(g): x[(i * w + j) * g + c] = i",
    "for i in prange(h):| for j in prange(w):|  for c in range(3): x[(i * w + j) * 3 + c] = i",
    "for i in prange(h):| p = i * w| for j in range(w):|  x[p] = i|  p += 1",
    "for i in prange(h):| j = i * w| while j < (i + 1) * w:|  x[j] = i|  j += 1",
    "for i in prange(h): x[4 * i : 4 * i + 4] = i",
    "for i in prange(m * k): a[i // k, i % k] = i",
    "for i in prange(m):| for j in range(i): a[i, j], a[j, i] = a[j, i], a[i, j]",
    "for i in prange(m):| for j in prange(m):|  if j > i: a[i, j] = a[j, i]",
    "for i in prange(1, m - 1):| for j in range(1 + i % 2, k - 1, 2): a[i, j] = a[i - 1, j]",
    "for i in prange(1, m):| for j in prange(k):|  if (i + j) % 2 == 0: a[i, j] = a[i - 1, j]",
    "for p in range(g):| for i in prange(p + 1, m):|  for j in range(p, m): a[i, j] -= a[p, j]",
    "for p in range(g):| for i in prange(m):|  if i != p: a[i] -= a[p]",
    "for d in range(2, m):| for i in prange(1, d): a[i, d - i] = a[i - 1, d - i] + a[i, d - i - 1]",
    "for t in prange(0, n, g):| for j in range(t, min(t + g, n)): x[j] = t",
    "for t in prange(g):| for j in range(t * h, n if t == g - 1 else t * h + h): x[j] = t",
    "for i in prange(h):| p = i| if i > g:|  y[i] = 1|  p = i + h| x[p] = i",
    "for _ in range(g):| for i in prange(1, n - 1): x[i] = y[i - 1] + y[i + 1]| x, y = y, x",
    "for i in prange(0, n, 2): x[int(i / 2)] = i",
    "for i in prange(64): x[i ^ (i >> 1)] = i",
    "for i in prange(64): x[i ^ 11] = i",
    # Data picks the element, from among the iteration's own.
    "for i in prange(n // 2): x[2 * i + (1 if y[i] > 1 else 0)] = i",
    "for i in prange(h): p = i * 4 + y[i] % 4; x[p] = x[p] * 2 + 1",
    "for i in prange(h):| p = i * w| for j in range(w):|  if y[j] > i:|   x[p] = j|   p += 1",
    "for i in prange(h):| p = 0| for j in range(w):|  if a[i, j] > 6:|   x[i * w + p] = j|   p += 1"
    "| for j in range(p): y[i] += x[i * w + j]",
    "for i in prange(y[3]):| for j in range(y[4]): x[i * y[4] + j] = i",
]

TRUSTED = [
    "for i in prange(5): x[y[i]] = i",
    "for i in prange(5): x[y[i]] = x[a[0, i] + 20] + 1",
    "z = y[:5] * 2|for i in prange(5): x[z[i]] = i",
    "for i in prange(4):| for j in range(y[i], y[i + 1]):|  x[j] *= 2|  a[i, 0] += x[j]",
    "for i in prange(4):| s = x[y[i] : y[i + 1]]| for j in range(len(s)): s[j] = s[j] * 2 + s[0]",
    "for i in prange(4):| for j in prange(y[i], y[i + 1]): x[j] = i",
    "for i in prange(4):| j = y[i]| while j < y[i + 1]:|  x[j] = x[j] * 2 + 1|  j += 1",
    "z = np.cumsum(y > 2)|for i in prange(n):| if y[i] > 2: x[z[i] - 1] = i",
    "z = np.zeros(n + 1, i64)|for i in range(n): z[i + 1] = z[i] + int(y[i] > 2)"
    "|for i in prange(n):| if y[i] > 2: x[z[i]] = i",
    "for i in prange(4):| for j in prange(w): x[y[i] * w + j] = i",
    "for i in prange(4):| p = y[i] * w| for j in range(w):|  if a[i, j] > 3:|   x[p] = j|   p += 1",
    "for i in prange(h):| r = 0| for j in range(h):|  if y[j] > y[i]: r += 1| x[r] = i",
    "for i in prange(h):| r = 0| while y[r] < y[i]: r += 1| x[r] = i",
    "z = np.zeros(h, i64)|for i in range(h): z[4 - y[i]] = i|for i in prange(h): x[z[i]] = i",
    "z = np.zeros(h + 1, i64)|for i in range(h):| c = z[i]| for j in range(k):"
    "|  if a[i, j] > 6: c += 1| z[i + 1] = c"
    "|for i in prange(h):| for j in range(z[i], z[i + 1]): x[j] = i",
]

# Each with scalars for which the loop has a conflict, if there are any.
TESTED = {
    "for i in prange(h): x[i + g + 2] = x[i] + 1": {"g": 1},
    "for i in prange(g, h): x[i] = i": {"g": -100, "h": 100},
    "for i in prange(h): x[g + i * w] += x[g + i * w] + i": {"w": 0},
    "for i in prange(h):| for j in prange(g): x[i * w + j] = i": {"w": 2},
    "for i in prange(h):| for j in range(w): x[j * (g + 2) + i] = i": {"g": 1},
    "for i in prange(g):| for j in prange(w): a[i, j * (h - 4)] = j": {"h": 4},
    "for i in prange(h):| for j in prange(w): x[i * q + j] = i": {"q": 3},
    "for i in prange(h):| for j in range(y[i]): x[i * w + j] = i": {"w": 0},
    "for i in prange(h * w): x[u8(i * 8) // 8] = i": {"h": 10},
    "for i in prange(h):| for c in range(8): x[c * (w + 1) + i] = i": {"w": 1},
    "for i in prange(h * w): a[i // w, i % w] = i": None,
    "for i in prange(h * w): x[(i + g) % n] = i": {"h": 40},
    "for i in prange(g): x[(i + h) & (w - 1)] = i": {"w": 6},
    "for i in prange(n): x[i // (g - 2)] = i": {"g": 4},
    "for i in prange(g): x[min(i, h)] = i": {"h": 1},
    "for i in prange(h): x[g + 2 :][i] = x[i]": {"g": 0},
    "for i in prange(h): x[i * w : (i + 1) * w] = i": None,
    "for i in prange(h): x[i * w : i * w + g] = i": {"w": 2},
    "for i in prange(g): x[i::h] = i": {"h": 2},
    "for i in prange(h): a[i] = a[i] * 2 + a[g + 2]": {"g": 0},
    "for i in prange(h): a.reshape(-1)[i * k + g] = a[i, 0] + i": {"g": 20},
    "for i in prange(h):| for j in range(i + 1): x[i * (i + 1) // 2 + j] = i": None,
    "for i in prange(h):| for j in range(i + 1, h): x[h * i - i * (i + 3) // 2 + j - 1] = i": None,
    "for t in prange(g):| for j in range(t * n // g, (t + 1) * n // g): x[j] = t": None,
    "for t in prange(g):| for j in range(t, n, h): x[j] = t": {"h": 2},
    "for s in prange(0, 90, 2 * h):| for j in range(w): x[s + j] -= x[s + j + h]": {"w": 6},
    "for t in prange(n // 2):| i = t // h * 2 * h + t % h| x[i], x[i + h] = x[i + h], x[i]": None,
    "for i in prange(16):| if i ^ w > i: x[i], x[i ^ w] = x[i ^ w], x[i]": {"w": 3},
    "for i in prange(h):| for j in range(w): x[i * (g - 2) + j * (h + 2)] = i": {"g": 9},
    "for i in prange(h):| for j in range(w): x[(i << g) | j] = i": {"g": 1},
    "for i in prange(64): x[i ^ h] = i": {"h": -3},
    "for i in prange(0, n, 3): x[int(i / g)] = i": {"g": 4},
    "for p in prange(20): x[p % w * h + p // w] = p": {"h": 4},
    "b = (k + g - 1) // g|for t in prange((m + g - 1) // g * b):| r, c = t // b * g, t % b * g"
    "| for i in range(r, min(r + g, m)):|  for j in range(c, min(c + g, k)): a[i, j] = t": None,
    "for t in prange(h * w):| i = (t >> g << g + 1) | (t & (1 << g) - 1)| j = i | 1 << g"
    "| x[i], x[j] = x[j], x[i]": None,
    "for t in prange(h * w):| i = (t & ~(w - 1)) << 1 | t & (w - 1)"
    "| x[i], x[i | w] = x[i | w], x[i]": {"w": 3},
    # Keys are tested for repeats: sorted ones, and others.
    "for i in prange(h):| for j in range(g): p = y[i] * g + j; x[p] = x[p] * 2 + i": {"h": 6},
    "for i in prange(g, h + 3):| for j in range(k): a[x[i], j] = a[x[i], j] * 2 + i": {"h": 12},
    "for i in prange(h):| for j in range(g): x[a[i, -1]] = x[a[i, -1]] * 2 + i": {"h": 15},
    "z = y - g + 3|for i in prange(h):| for j in range(g): x[z[i]] = x[z[i]] * 2 + i": {"g": 5},
    "for i in prange(h):| for j in range(g): x[y[i]] += 1; a[i, j] = x[y[i]]": {"h": 6},
    # An element that is the same for every iteration counts as a scalar.
    "for i in prange(h): x[i * y[g]] = i": {"g": 0},
    "for i in prange(h): x[i + a[g + 1, -1]] = x[i] + 1": {"g": 2},
    "for i in prange(g): x[i * y[h + 1]] = i": {"g": 0, "h": 1 << 40},
    "z = np.array([g, 1])|for i in prange(3): x[i % z[0]] = i": {"g": 2},
    "z = x if g < 0 else y|for i in prange(n - 1): z[i + 1] = x[i] + 1": {"g": -1},
}

# One iteration has a part in every conflict.
IN_PARTS = [
    "for i in prange(n): x[i] = x[i] * 2 + x[7]",
    "for i in prange(n): x[0] += 1; x[i] *= 2",
    "for i in prange(m - 1):| for j in range(k): a[i + 1, j] ^= a[m // 2, j] + 1",
    "for p in range(m):| for i in prange(m):|  for j in prange(m): a[i, j] ^= a[i, p] + a[p, j]",
]

IN_ORDER = [
    "for i in prange(n): x[i // 2] = i",
    "for i in prange(n): x[i] = x[n - 1 - i]",
    "for i in prange(n): x[i : i + 2] = i",
    "for i in prange(n): x[i * i % 7] = i",
    "for i in prange(n): x[0] += 1; x[1] += 1; x[i] *= 2",
    "t = 0|for i in prange(n):| t += x[i // 2]| x[i] = i|y[0] = t",
    "for i in prange(n):| if x[i] > 0: y[0] = i",
    "for i in prange(n):| if x[i] > 0:|  y[a[0, 0]] = i|  a[0, 0] += 1",
    "for i in prange(40):| a[x[i], y[x[i]]] = i| y[x[i]] += 1",
    "for i in prange(5):| for j in range(n):|  if x[j] == i: x[j] = i + 1",
    "for i in prange(m):| for j in range(y[i]): x[j] = i",
    "for i in prange(m):| for j in prange(m): a[i, j] = a[j, i]",
    "for i in prange(m):| for j in prange(k): a[i, j // 2] = j",
    "for i in prange(2, n - 2):| for d in (-2, -1, 0, 1, 2):|  if d: x[i] = x[i + d] + 1",
    # These indices have been through an array, but hold no data that changes with the iteration.
    "z = np.arange(n) % g|for i in prange(n): x[z[i]] = i",
    "z = np.arange(n) % y[3]|for i in prange(n): x[z[i]] = i",
    "for i in range(n): y[i] = i % g|for i in prange(n): x[y[i]] = i",
    "for i in prange(n):| for d in np.arange(g): x[i % 4 + d] = i",
    "for i in prange(n): x[y[3]] = i",
    "for i in prange(n): x[y[i % 2]] = i",
    "for i in prange(n):| for j in range(g): x[y[j]] = i",
    "for i in prange(n): x[y[i] if n < 9 else i // 2] = i",
    # Data only picks these from a few values or steps.
    "for i in prange(n): x[1 if y[i] > 1 else 0] = i",
    "for i in prange(n): x[y[i] & 3] = i",
    "z = np.where(y > 1, 1, 0)|for i in prange(n): x[z[i]] = i",
    "for i in prange(m):| p = 0| for j in range(k):|  if a[i, j] > 12: p = 1| x[p] = i",
    "for i in prange(m):| p = 0| for j in range(k):|  if a[i, j] > 6:|   x[p] = i|   p += 1",
    "for i in prange(m):| p = 0| for j in range(g):|  x[p] = i|  p += a[i, j]",
    # An element is both updated and read.
    "for i in prange(n): x[y[i]] = x[y[i]] * 2 + i",
    "for i in prange(n): p = -1 - int(u8(y[i])); x[p] = x[p] * 2 + i",
    "for i in prange(n): x[y[i]] //= 2",
    "for i in prange(n): x[y[i]] *= 3; x[y[i]] += 1",
    "for i in prange(n): x[y[i]] += 1; y[i] = x.sum()",
    "for i in prange(n): x[y[i]] = x.max() + 1",
    "for i in prange(n): x[0] += 1; y[i] = x[y[i]]",
    "for i in prange(n):| if x[y[i]] < i: x[y[i]] = i + 9",
    "for i in prange(40): p = x[y[i]]; x[y[i]] = p + 1; a[y[i], p] = i",
    "for i in prange(n):| for j in range(g): p = y[i] + j; x[p] = x[p] * 2 + i",
    "for i in prange(n - 1): a[y[i], y[i + 1]] = a[y[i], y[i + 1]] * 2 + i",
    "for i in prange(m):| for j in range(y[i], a[i, 0]): x[j] = x[j] * 2 + i",
    "for i in prange(m):| for j in range(y[i]): x[i + j] = x[i + j] * 2 + i",
    "for i in prange(m):| p = y[i]| while x[p] < 0: p += 1| x[p] = -1 - i",
]
