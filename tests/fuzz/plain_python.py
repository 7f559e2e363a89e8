"""Kernels as people write Python: no annotations, and no care for which type a variable has."""

import random

from tests.fuzz.program import EXACT_DIVISION, INTEGERS, ON_CPU, indent

HEADER = """\
import math

import numpy as np

from kernelctl import f32, f64, i8, i16, i32, i64, prange, u8, u16, u32, u64

MASK = 0xFFFFFFFFFFFFFFFF


"""
SMALL = (0, 0, 1, 1, 2, 3, 5, 7, 8, 31, 100, 127, -1, -2, -7)
LARGE = (200, 255, 256, 1000, 65535, 2**24 + 1, 2**31 - 1, 2**31, 2**32 - 1, -(2**31) - 1, 10**12)
HUGE = (2**61 - 1, 2**62, 2**63 - 1, -(2**63), -(2**62) - 3, 6364136223846793005)
UNSIGNED = (2**63, 2**64 - 1, 0x9E3779B97F4A7C15, 2**64 - 59)
MASKS = ("MASK", "MASK", "0xFFFFFFFF", "0xFF", "(2**63 - 1)", "(2**48 - 1)")
MODULI = (
    "7",
    "1_000_000_007",
    "(2**61 - 1)",
    "(2**64 - 59)",
    "-1000",
    "(b | 1)",
    "(abs(a >> 1) + 1)",
)
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


class _Writer:
    """`x` and `y` are arrays, `out` is written, `a` and `b` are Python integers, `h` a float."""

    def __init__(self, rng):
        self.rng = rng
        self.floats = rng.random() < 0.25
        self.types = [rng.choice((*INTEGERS[:-1], "u8", "i32", "i64")) for _ in range(3)]
        if rng.random() < 0.1:
            self.types = [rng.choice(["u64", "u64", "u32", "u8"]) for _ in range(3)]
        if self.floats or rng.random() < 0.05:
            self.types[rng.choice([1, 1, 2])] = (
                rng.choice(["f32", "f64"]) if self.floats else "bool"
            )
        self.numpy_share = rng.choice([0, 0.2, 0.4, 0.6])
        self.names, self.counters, self.helpers = ["a", "b"], [], []
        self.index = "a"

    def pick(self, *choices):
        return self.rng.choice(choices)

    def literal(self):
        (pool,) = self.rng.choices([SMALL, LARGE, HUGE, UNSIGNED], [30, 4, 1, 0.5])
        return f"({self.pick(*pool)})"

    def element(self):
        index = self.pick(*self.counters * 4, "0", "-1", f"{self.index} % len(x)")
        return f"{self.pick('x', 'x', 'y')}[{index}]"

    def leaf(self):
        if self.rng.random() < self.numpy_share:
            return self.element()
        if self.floats and self.rng.random() < 0.15:
            return self.pick("h", "0.5", "2.0", "-1.5", self.pick("math.inf", "-math.inf"))
        others = [self.literal(), self.literal(), f"int({self.element()})", "len(x)"]
        return self.pick(*self.names, *self.names[-3:] * 2, *self.counters * 2, *others)

    def condition(self, depth=1):
        left, right = self.expression(depth - 1), self.expression(depth - 1)
        test = f"{left} {self.pick(*COMPARISONS)} {right}"
        return self.pick(test, test, test, f"x[{self.pick(*self.counters, '0')}] & 1", left)

    def expression(self, depth):
        if depth <= 0 or self.rng.random() < 0.1:
            return self.leaf()
        p, q, r = (self.expression(depth - 1 - self.rng.randrange(2)) for _ in range(3))
        count = self.pick("1", "3", "13", "32", "33", "63", "64", "(a & 63)", "(b % 70)")
        forms = {
            f"({p} {self.pick(*'++--**')} {q})": 10,
            f"({p} {self.pick('//', '%')} {self.pick(q, f'({q} or 3)', '7', '8', '-3')})": 3,
            f"({p} if {self.condition(depth)} else {q})": 3,
            f"{self.pick('min', 'max')}({p}, {self.pick(q, q, f'{q}, {r}')})": 3,
            f"({p} {self.pick('and', 'or')} {q})": 0.7,
            f"{self.pick('abs', '-', 'int', 'round', 'math.floor', 'math.ceil')}({p})": 2.5,
            f"({self.condition(depth)})": 0.7,
            f"({p}, {q}, {r})[b % 3]": 0.4,
            f"({p} ** {self.pick('2', '3', '(a & 7)', '(b % 70)')})": 0.7,
            f"{self.pick(*INTEGERS)}({p})": 1,
            f"np.{self.pick('minimum', 'maximum', 'add', 'multiply')}({self.element()}, {p})": 0.5,
            f"np.clip({self.element()}, {p}, {q})": 0.4,
            f"divmod({p}, {q} or 5)[{self.pick(0, 1)}]": 0.3,
        }
        if self.helpers:
            forms[f"helper({p}, {q}, x, y, h)"] = 3
        if self.floats:
            forms |= {f"({p} / 4)": 1, f"float({p})": 0.5, f"({p} / {q})": 0.5 * EXACT_DIVISION}
        else:
            forms |= {
                f"({p} {self.pick(*'&|^')} {q})": 3,
                f"({p} {self.pick('<<', '>>')} {count})": 3,
                f"(~{p})": 0.5,
                f"({p} & {self.pick(*MASKS)})": 3 * (self.numpy_share < 0.3),
                f"({p} * {q} % {self.pick(*MODULI)})": 2 * (self.numpy_share < 0.3),
                f"pow(int({p}), int({q}) & 1023, {self.pick(*MODULI)})": 0.3,
                f"math.{self.pick('gcd', 'lcm')}({p}, {q})": 0.3,
                f"math.{self.pick('comb', 'perm')}(int({p}) % 80, int({q}) % 40)": 0.3,
                f"math.factorial(int({p}) % 24)": 0.1,
            }
        return self.rng.choices(list(forms), list(forms.values()))[0]

    def value(self):
        return self.expression(self.pick(0, 1, 1, 2, 2, 3))

    def block(self, depth, exits=()):
        return [line for _ in range(self.pick(1, 1, 2, 3)) for line in self.statement(depth, exits)]

    def statement(self, depth, exits):
        name, other = self.pick(*self.names), self.pick(*self.names)
        place = f"out[{self.pick(*self.counters * 3, '0', '-1')}]"
        kind = self.pick(*"====+++o", *"ifffpw" * (depth > 0), *"e" * bool(exits))
        match kind:
            case "=":
                swap = f"{name}, {other} = {self.value()}, {name}"
                return [self.pick(*[f"{name} = {self.value()}"] * 5, swap)]
            case "+":
                return [
                    f"{name} {self.pick(*'+++-*', '+' if self.floats else '^')}= {self.value()}"
                ]
            case "o":
                best = f"{place} = {self.pick('min', 'max')}({place}, {self.value()})"
                return [
                    self.pick(*[f"{place} {self.pick('', '', '+', '*')}= {self.value()}"] * 4, best)
                ]
            case "e":
                return [f"if {self.condition()}:", f"    {self.pick(*exits).format(self.value())}"]
            case "i":
                lines = [f"if {self.condition(2)}:", *indent(self.block(depth - 1, exits))]
                return lines + self.pick([], ["else:", *indent(self.block(depth - 1, exits))])
        counter = f"i{len(self.counters)}"
        self.counters.append(counter)
        if kind == "p":
            lines = self.reduction(counter, name)
        else:
            body = self.block(depth - 1, (*exits, "break", *["continue"] * (kind == "f")))
            ends = self.pick("len(x)", "len(x)", "b % len(x)", "len(x) - 1, -1, -2")
            lines = [f"for {counter} in range({ends}):", *indent(body)]
            if kind == "w":
                body = [*(line.replace("continue", "break") for line in body), f"{counter} += 1"]
                lines = [f"{counter} = 0", f"while {counter} < len(x):", *indent(body)]
        self.counters.pop()
        return lines

    def reduction(self, counter, name):
        """Its terms are all Python's or all NumPy's, so that every order gives one answer."""
        everyone, self.names = self.names, [x for x in self.names if x != name]
        term = self.pick(f"x[{counter}]", f"int({self.value()})", f"int(x[{counter}]) * {counter}")
        extreme = f"{name} = {self.pick('min', 'max')}({name}, {term})"
        step = self.pick(
            *[f"{name} {self.pick(*'++-*', '+' if self.floats else '^')}= {term}"] * 2, extreme
        )
        body = self.pick([step], [f"if {self.condition()}:", f"    {step}"])
        self.names = everyone
        return [f"for {counter} in prange({self.pick('len(x)', 'b % len(x)')}):", *indent(body)]

    def kernel(self):
        helper = []
        if self.rng.random() < 0.15:
            test, first, second = self.condition(), self.value(), self.value()
            body = [f"if {test}:", f"    return {first}", f"return {second}"]
            helper, self.helpers = ["def helper(a, b, x, y, h):", *indent(body), ""], ["helper"]
        body = []
        for name in "uv"[: self.pick(1, 2)]:
            body.append(f"{name} = {self.pick(self.literal(), self.literal(), self.value())}")
            self.names.append(name)
        body += self.block(2, ["return {}, 0"])
        return [*helper, _SIGNATURE, *indent([*body, f"return {self.value()}, {self.names[-1]}"])]

    def call(self, callee, depth):
        """`x`, `y` and `out` keep one length, so that each index suits all three."""
        part = self.pick("", "", "[::-1]", "[len(x) // 2:]", "[:len(x) // 2 + 1]")
        x, y = (self.pick(name, name, name, "out") for name in "xy")
        first = self.pick(self.value(), f"int({self.value()})")
        numbers = f"{first}, {self.pick('b', 'b', self.pick(*SMALL), f'int({self.leaf()})')}"
        text = f"{callee}({x}{part}, {y}{part}, out{part}, {numbers}, h, {depth})"
        name, other = self.pick(*self.names), self.pick(*self.names)
        return self.pick(
            f"{name}, {other} = {text}",
            f"{name} = {text}[{self.pick(0, 1)}] {self.pick(*'+-*')} {self.leaf()}",
            f"{name} += {text}[0]",
            text,
        )

    def with_functions(self):
        """Helpers with several calls, or that call each other while `depth` lasts."""
        functions = ["first", "second"][: self.pick(1, 1, 2)]
        recurses, lines = ON_CPU and self.rng.random() < 0.75, []
        self.index, self.numpy_share = "int(a)", self.numpy_share / 2
        for position, function in enumerate(functions):
            self.names = ["a", "b"]
            body = self.statement(1, ["return {}, 0"])
            if callees := functions if recurses else functions[position + 1 :]:
                body += ["if depth <= 0:", f"    return {self.value()}, a"]
                body += [
                    self.call(self.pick(*callees), "depth - 1") for _ in range(self.pick(1, 2))
                ]
            else:
                body += ["for _ in range(depth):", *indent(self.statement(0, ()))]
            body.append(f"return {self.value()}, {self.pick(*self.names)}")
            lines += [f"def {function}(x, y, out, a, b, h, depth):", *indent(body), ""]
        self.names = ["a", "b", "u"]
        sites = range(self.pick(1, 2) if recurses else self.pick(2, 4))
        body = [self.call("first", self.pick("1", "2", "len(x) & 3")) for _ in sites]
        return [*lines, _SIGNATURE, *indent([f"u = {self.literal()}", *body, "return u, a, b"])]

    def mixer(self):
        """A hash or a generator, in which only masks and remainders keep the numbers small."""
        self.types[0] = self.pick("u8", "u32", "i32", "u64", "i64")

        def constant():
            return self.pick(
                *map(hex, UNSIGNED), "6364136223846793005", "16777619", "33", "(b | 1)"
            )

        def step():
            grown = self.pick(
                f"u * {constant()} + {constant()}",
                f"(u + int(x[i])) * {constant()}",
                f"(u << {self.pick(5, 13, 40)}) - u + int(x[i])",
                "u * u + a",
                f"u ** 3 - {constant()} * i",
            )
            bound = self.pick(f"& {self.pick(*MASKS)}", "% 2**64", f"% {self.pick(*MODULI[:4])}")
            shift = self.pick(7, 17, 30, 33)
            return self.pick(
                [f"u = ({grown}) {bound}"],
                [f"u = {grown}", f"u {bound.replace(' ', '= ', 1)}"],
                [f"u = ((u ^ (u >> {shift})) * {constant()}) & MASK"],
                [f"u ^= (u << {shift}) & MASK", f"u ^= u >> {shift}"],
                ["u &= MASK", f"u = ((u << {shift}) | (u >> {64 - shift})) & MASK"],
                [f"u = int({self.pick('u64', 'u32', 'i64')}({grown}))"],
                [f"u = pow(u, i + 2, {self.pick(*MODULI[:4])})"],
            )

        steps = [line for _ in range(self.pick(1, 2, 3)) for line in step()]
        start = self.pick("a", "a & MASK", "0", "0xCBF29CE484222325")
        result = self.pick("u", "u >> 11", "u % 1000", "u // 3", "int(u > 2**63)", "u - 2**63")
        body = [f"u = {start}", "for i in range(len(x)):", *indent(steps), "u &= MASK"]
        return [_SIGNATURE, *indent([*body, f"return {result}, u - 2**64 if u >= 2**63 else u"])]


_SIGNATURE = "def fuzzed(x, y, out, a, b, h):"


def generate(seed, calls=False):
    """A kernel's text, the element types of its three arrays, and whether it must never fault."""
    writer = _Writer(random.Random(seed))
    is_mixer = seed % 10 == 0 and not calls
    if calls or seed % 10 == 7:
        lines = writer.with_functions()
    else:
        lines = writer.mixer() if is_mixer else writer.kernel()
    return "\n".join([*lines, ""]), tuple(writer.types), is_mixer
