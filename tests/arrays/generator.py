"""Seeded random array programs. Each statement is tried in NumPy, and kept only if NumPy takes it.

The data are small whole numbers, so that sums are exact in any order. Operations that round come
only last, in the returned values.
"""

import random
import warnings

import numpy as np

from tests.arrays.support import LAYOUTS

DTYPES = ("float64", "float32", "int64", "int32", "int16", "int8", "uint8", "uint32", "bool")
SHAPES = {"a": "mn", "b": "mn", "c": "nm", "x": "n", "y": "m", "t": "kmn"}
LARGEST = 3000  # squares and short sums of these are exact in f32


def make_inputs(dtypes, sizes, seed, layouts=()):
    rng = np.random.default_rng(seed)
    inputs = {}
    for name, axes in SHAPES.items():
        shape = [sizes[axis] for axis in axes]
        low, high = (0, 2) if dtypes[name] == "bool" else (0, 9) if "u" in dtypes[name] else (-4, 5)
        array = rng.integers(low, high, shape).astype(dtypes[name])
        inputs[name] = LAYOUTS[dict(layouts).get(name, "rows")](array)
    return inputs | {"p": sizes["p"], "q": sizes["q"]}


class Rejected(Exception):
    """The text is not valid NumPy here, or meets one of the language's departures."""


class Generator:
    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        main = rng.choice(DTYPES[:4])
        self.dtypes = {name: rng.choice([main, main, *DTYPES]) for name in SHAPES}
        self.sizes = {"m": rng.randint(3, 6), "n": rng.randint(3, 6), "k": rng.randint(2, 3)}
        self.sizes |= {"p": rng.randint(0, 2), "q": rng.randint(-2, 3)}
        odd = rng.sample(list(SHAPES), rng.choice([0, 0, 2, 4, 6]))
        self.layouts = {name: rng.choice(list(LAYOUTS)) for name in odd}
        self.scope = make_inputs(self.dtypes, self.sizes, seed, self.layouts)
        self.arrays = list(SHAPES)
        self.annotated = rng.random() < 0.5

    def source(self, statements=4):
        lines = [line for _ in range(statements) for line in self.retry(self.statement)]
        # An array that is not returned is a temporary, which fusion may remove or recycle.
        results = [name for name in self.arrays[len(SHAPES) :] if self.random.random() < 0.6]
        results += [self.arrays[-1], self.retry(self.rounding)]
        parameters = [self.parameter(name) for name in SHAPES]
        body = "".join(f"    {line}\n" for line in [*lines, f"return {', '.join(results)},"])
        return f"def program({', '.join(parameters)}, p, q):\n{body}"

    def parameter(self, name):
        dtype = np.dtype(self.dtypes[name])
        element = f"{dtype.kind}{8 * dtype.itemsize}"
        return f"{name}: {element}[{', '.join(SHAPES[name])}]" if self.annotated else name

    def retry(self, make, *arguments):
        for _ in range(300):
            try:
                return make(*arguments)
            except Rejected:
                continue
        raise Rejected

    def value(self, text):
        try:
            with warnings.catch_warnings(action="ignore"):
                value = eval(text, {"np": np}, self.scope)
        except (ValueError, TypeError, IndexError, OverflowError) as error:
            raise Rejected from error
        dtype = np.asarray(value).dtype
        too_large = np.size(value) > 2000 or not np.all(np.abs(np.float64(value)) <= LARGEST)
        if too_large or dtype.name not in DTYPES or np.ndim(value) > 4:
            raise Rejected
        return value

    def array(self, text):
        if not np.ndim(value := self.value(text)):
            raise Rejected
        return value

    def pick(self, *options):
        return self.random.choice(options)

    def slice(self):
        bounds = ("", "", "", "1", "2", "-1", "-2", "0", "9", "-9", "p", "q", "p + 1", "-p")
        step = self.pick(*[""] * 7, ":-1", ":-1", ":2", ":-2", ":3", ":2 * q + 1")
        return self.pick(
            ":", "1:", ":-1", "::-1", *[f"{self.pick(*bounds)}:{self.pick(*bounds)}{step}"] * 3
        )

    def view(self, owner=None):
        text = owner or self.pick(*self.arrays, *self.arrays[len(SHAPES) :][-2:] * 3)
        for _ in range(self.pick(0, 1, 1, 1, 2)):
            rank = self.array(text).ndim
            items = [self.pick(*[self.slice()] * 5, "0", "-1", "p") for _ in range(rank)]
            items = items[: self.random.randint(1, rank)]
            for extra in ("None", "..."):
                if self.random.random() < 0.15:
                    items.insert(self.random.randint(0, len(items)), extra)
            text = self.pick(
                *[f"{text}[{', '.join(items)}]"] * 8,
                *[f"{text}.T"] * 3,
                *[self.reshaped(text)] * 3,
                f"np.{self.pick('ascontiguousarray', 'asarray', 'diag')}({text})",
                f"np.flip({text}, {self.axis(rank)})",
                f"np.expand_dims({text}, {self.axis(rank + 1)})",
                f"np.transpose({text}, {tuple(self.random.sample(range(rank), rank))})",
            )
        self.array(text)
        return text

    def reshaped(self, inner):
        shapes = ("-1", "-1, 2", "2, -1", "len(x), -1", "-1, 1, len(y)", "-1, len(x)", "2, -1, 2")
        own = self.pick(f"{inner}.shape[::-1]", f"len({inner}), -1", f"-1, {inner}.shape[-1]")
        shape = self.pick(*shapes, *[own] * 4 * (len(inner) < 30))
        return self.pick(f"{inner}.ravel()", *[f"{inner}.reshape({shape})"] * 3)

    def axis(self, rank):
        return self.random.randrange(-rank, rank)

    def partner(self, fits, depth):
        """An expression whose value passes a test."""

        def attempt():
            text = self.expression(depth) if self.random.random() < 0.4 else self.view()
            if not fits(self.array(text)):
                raise Rejected
            return text

        return self.retry(attempt)

    def beside(self, shape, depth, into=False):
        def fits(value):
            pairs = zip(value.shape[::-1], shape[::-1], strict=False)
            if into and value.ndim > len(shape):
                return False
            return all(a == b or a == 1 or (b == 1 and not into) for a, b in pairs)

        if self.random.random() < 0.2:
            return self.pick("2", "3", "0.5", "p", "x[0]")
        return self.partner(fits, depth)

    def expression(self, depth):
        if depth <= 0:
            return self.view()
        inner = self.expression(depth - 1)
        makers = [self.binary] * 5 + [self.unary, self.reduction] * 2
        text = self.pick(*makers, self.product, self.rearranged, self.joined)(inner, depth - 1)
        self.array(text)
        return text

    def binary(self, left, depth):
        first = self.array(left)
        right = self.beside(first.shape, depth)
        second = np.asarray(self.value(right))
        both_bool = first.dtype == second.dtype == bool
        sign = self.pick(
            *("&", "|", "^") if both_bool else ("+", "+", "-", "*", "*", "<", "==", "&")
        )
        calls = [f"np.{self.pick('minimum', 'maximum')}({left}, {right})"]
        calls.append(f"np.where({left} > 0, {right}, {self.beside(first.shape, 0)})")
        return self.pick(*[f"({left} {sign} {right})", f"({right} {sign} {left})"] * 3, *calls)

    def unary(self, inner, depth):
        kind, dtype = self.array(inner).dtype.kind, self.pick(*DTYPES)
        # Out of range, a float saturates here and is undefined in NumPy.
        safe = f"np.clip({inner}, 0, 99)" if kind == "f" else inner
        options = [f"{safe}.astype(np.{dtype})", f"{inner}.copy()", f"np.abs({inner})"]
        options += [f"np.{self.pick('copy', 'array', 'zeros_like', 'ones_like', 'diff')}({inner})"]
        options += [f"np.full_like({inner}, 1)", f"{inner}.flatten()"]
        options += [f"np.{self.pick('triu', 'tril')}({inner}, {self.pick(0, 1, -1, 'q')})"]
        if kind != "b":
            options += [f"(-{inner})", f"({inner} // 2)", f"({inner} % 3)", f"({inner} ** 2)"]
            options += [f"{inner}.clip(1, 3)", f"np.round({inner}, {self.pick(0, 1)})"]
        return self.pick(*options)

    def reduction(self, inner, depth):
        rank = self.array(inner).ndim
        name = self.pick("sum", "sum", "min", "max", "any", "all", "argmin", "argmax", "cumsum")
        options = f"axis={self.pick(*[self.axis(rank)] * 4, None, (0, -1))}"
        options += self.pick("", ", keepdims=True") if name != "cumsum" else ""
        return self.pick(f"{inner}.{name}({options})", f"np.{name}({inner}, {options})")

    def product(self, left, depth):
        shape = self.array(left).shape
        if self.random.random() < 0.2:
            return f"np.outer({left}, {self.view()})"
        right = self.partner(lambda x: x.shape[-min(x.ndim, 2)] == shape[-1], depth)
        return self.pick(f"({left} @ {right})", f"np.dot({left}, {right})")

    def rearranged(self, inner, depth):
        rank = self.array(inner).ndim
        indices = f"(np.abs({self.view()}).astype(np.int64) % 2 - {self.pick(0, 1)})"
        return self.pick(
            *[self.reshaped(inner)] * 3,
            f"{inner}[{indices}]",
            f"{inner}[..., {indices}]",
            f"{inner}[{indices}, {self.pick('0', '1:', '..., 0', indices, f':, {indices}')}]",
            f"np.roll({inner}, {self.pick(1, -2, 'q')}, {self.axis(rank)})",
            f"({inner} * np.arange({inner}.shape[-1]))",
            self.view(inner),
        )

    def joined(self, first, depth):
        shape = self.array(first).shape
        second = self.partner(
            lambda x: x.shape[1:] == shape[1:] or x.shape[:-1] == shape[:-1], depth
        )
        name = self.pick("concatenate", "hstack", "vstack", "stack")
        axis = f", axis={self.axis(len(shape))}" if name in ("concatenate", "stack") else ""
        return f"np.{name}(({first}, {second}){axis})"

    def rounding(self):
        inner = self.expression(1)
        options = f"axis={self.pick(None, self.axis(self.array(inner).ndim))}"
        text = self.pick(
            *(f"np.{name}({inner}, {options})" for name in ("mean", "var", "std", "sum")),
            f"np.sign({inner} * 1).prod({options})",
            f"np.sqrt(np.abs({inner} / 3))",
        )
        self.value(text)
        return text

    def store(self):
        owner = self.pick(*self.arrays)
        target = self.view(owner)
        place = self.array(target)
        if self.random.random() < 0.5:  # from the same array, so that the two sides may overlap
            source = self.retry(self.same_shaped_view, owner, place.shape)
            source = self.binary(source, 0) if self.random.random() < 0.5 else source
        else:
            source = self.beside(place.shape, 2, into=True)
        if np.asarray(self.value(source)).dtype.kind == "f" and place.dtype.kind != "f":
            source = f"np.clip({source}, 0, 99)"
        elif source.isdigit() or place.dtype == bool:
            return f"{target}[...] = {source}"
        subscript = target if target.endswith("]") else f"{target}[:]"
        return self.pick(
            *[f"{subscript} = {source}"] * 3,
            *(f"{subscript} {sign}= {source}" for sign in "+-*"),
            f"{subscript} = {subscript} + {source}",
            f"np.subtract({source}, {target}, out={target})",
        )

    def indexed_store(self):
        """The indices repeat, so the order of the stores matters."""
        owner = self.view()
        indices = f"(np.abs({self.view()}).astype(np.int64) % 2 - {self.pick(0, 1)})"
        sign = "=" if self.array(owner).dtype == bool else self.pick("=", "+=", "-=")
        indices += ".copy()" * (sign != "=")  # the reference updates out of place, so by rows
        target = f"{owner}[{self.pick(indices, f'..., {indices}', f'{indices}, {indices}')}]"
        place = self.array(target)
        source = self.beside(place.shape, 0, into=True)
        if np.asarray(self.value(source)).dtype.kind == "f" and place.dtype.kind != "f":
            raise Rejected
        return f"{target} {sign} {source}"

    def same_shaped_view(self, owner, shape):
        text = self.view(owner)
        if self.array(text).shape != shape:
            raise Rejected
        return text

    def statement(self):
        name = f"v{len(self.arrays)}"
        choice = self.random.random()
        if choice < 0.45:
            lines = [f"{name} = {self.expression(self.pick(0, 1, 1, 2, 2))}"]
        elif choice < 0.55:
            lines = [self.indexed_store()]
        elif choice < 0.9:
            lines = [self.store()]
        else:
            first, second = self.pick(*self.arrays), self.pick(*self.arrays)
            values = self.scope[first], self.scope[second]
            if values[0].dtype != values[1].dtype or values[0].shape != values[1].shape:
                raise Rejected
            swap = f"    {first}, {second} = {second}, {first}"
            lines = ["for _ in range(p + 1):", f"    {self.store()}", swap]
        self.run(lines)
        self.arrays += [name] * (choice < 0.45)
        return lines

    def run(self, lines):
        """Keep the effects of the lines, if they work."""
        before = dict(self.scope)
        saved = {name: self.scope[name].copy() for name in self.arrays}
        try:
            exec("\n".join(lines), {"np": np}, self.scope)
            for name in self.arrays:
                self.value(name)
        except (Rejected, ValueError, TypeError, IndexError, OverflowError) as error:
            self.scope = before
            for name, contents in saved.items():
                self.scope[name][...] = contents
            raise Rejected from error
