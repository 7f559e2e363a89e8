"""Strings and bytes, against untouched CPython."""

import random

import numpy as np
import pytest

from kernelctl import CompileError, KernelFault, kernel, prange
from tests.support.agreement import agrees
from tests.support.language import cpu_only

WORDS = ["", "a", "ab", " Straße,  ǅx 12 ", "abab,ab,,b", "-4_2\n", "é٣\U0001d400 ", "IT'S o\r\nk"]
PARTS = ["", "a", "ab", ","]
ALPHABET = "acgt"


def outcome(function, *args):
    try:
        result = function(*args)
    except (ValueError, LookupError, TypeError) as error:
        kinds = type(error).__mro__
        return next(x for x in kinds if x.__module__ == "builtins")
    return result, type(result)


def define(tmp_path, expression):
    path = tmp_path / "text.py"
    path.write_text(f"def f(s, t, k):\n    return {expression}\n", encoding="utf-8")
    scope = {}
    exec(compile(path.read_text(encoding="utf-8"), str(path), "exec"), scope)
    return scope["f"]


OF_BOTH = [
    "len(s), s == t, s != t, s < t, s >= t, t in s, not s, s + t, s * k, s[k:], s[::-1], s[1:k]",
    "s[k], s[-1]",
    "s.find(t), s.rfind(t, k), s.count(t, 0, k), s.startswith(t, k), s.endswith((t, s[:1]), 0, k)",
    "s.index(t, k), s.rindex(t)",
    "s.strip(), s.lstrip(t), s.rstrip(), s.removeprefix(t), s.removesuffix(t)",
    "s.replace(t, s[:2]), s.replace(t, t[:0], k), t.join((s, s[:1], t))",
    "s.partition(t), s.rpartition(t)",
    "s.ljust(k + 4), s.center(k + 5), s.rjust(3), s.zfill(k + 6)",
    "s.upper(), s.lower(), s.title()",
    "s.isalpha(), s.isdigit(), s.isalnum(), s.isspace(), s.isupper(), s.islower(), s.isascii()",
]
OF_STR = [
    "repr(s[:8] + chr(k % 128) + '\\\\') * 1 if s.isascii() else t",
    "s.split(), s.split(t or ' ', k), s.splitlines()",
    "s.rsplit(t, k)",
    "s.swapcase(), s.capitalize(), s.casefold()",
    "s.encode(), s.encode().decode('utf-8'), s.encode('latin-1')",
    "s.encode()[k:].decode()",
    "ord(s[k]), chr(97 + k), s[k] in 'abc', s[k] == 'a', s[k] == t, s[k] < 'b', s[k].isalpha()",
    "ord(s), ALPHABET.index(s)".replace("ALPHABET", repr(ALPHABET)),
    "str(k), f'{s}:{k:+04d}|{t:*^5.1}|{k * 99999:,}|{k > 0}', '%-3s%#x%%' % (t, k * 77), bin(k)",
    "'{1}{0:>{w}}'.format(k, s, w=3), 'x' if k else s, 'x' if k else 'yz', 'x' if k else 'y'",
]


@cpu_only
@pytest.mark.parametrize(
    ("expression", "encode"),
    [*((x, False) for x in OF_BOTH + OF_STR), *((x, True) for x in OF_BOTH[1::4])],
)
def test_operations(tmp_path, expression, encode):
    function = define(tmp_path, expression)
    compiled = kernel(function)
    for s in WORDS:
        for t in PARTS:
            for k in (-3, 0, 1, 2, 30):
                args = (s.encode(), t.encode(), k) if encode else (s, t, k)
                assert outcome(compiled, *args) == outcome(function, *args), args
    assert outcome(compiled.reference, *args) == outcome(function, *args)


@cpu_only
@pytest.mark.parametrize("expression", ["int(s)", "int(s, 16)", "float(s)"])
def test_numbers_are_read_as_python_reads_them(tmp_path, expression):
    function, rng = define(tmp_path, expression), random.Random(1)
    compiled = kernel(function)
    texts = ["".join(rng.choices("0011_.e-+ x", k=rng.randrange(6))) for _ in range(3000)]
    for text in [
        *texts,
        "-inf",
        "Infinity",
        "0x_1f",
        "-9223372036854775808"[: 20 * ("s)" in expression and "int" in expression)],
    ]:
        if "e1" not in text.replace("_", "").replace("+", "").replace("-", "") or text[-2:] == "e1":
            assert repr(outcome(compiled, text, "", 0)) == repr(outcome(function, text, "", 0)), (
                text
            )


@cpu_only
def test_what_a_kernel_cannot_get_right_is_a_fault_that_no_handler_takes():
    @kernel
    def read(text):
        try:
            return float(text.lower())
        except ValueError:
            return -1.0

    assert (read("2.5E3"), read("two")) == (2500, -1)
    for text, cause in ("٣", "only from ASCII"), ("1e300", "15 digits"), ("ΟΣ", "capital sigma"):
        with pytest.raises(KernelFault, match=cause):
            read(text)


def mismatches(a, b):
    count = 0
    for x, y in zip(a, b):  # noqa: B905
        count += x != y and x in ALPHABET
    return count


def payoff(price, kind="call"):
    out = np.empty_like(price)
    for i in prange(len(price)):
        if kind == "call":
            out[i] = price[i] - 1
        elif kind in ("put", "p"):
            out[i] = 1 - price[i]
        else:
            raise ValueError(f"unknown kind {kind!r}")
    return out


def test_other_strings_compile_nothing():
    compiled = kernel(mismatches)
    for a, b in ("gattaca", "gatxcca"), ("", "x"), ("tä\U0001f600c", "a€bg"):
        assert compiled(a, b) == compiled.reference(a, b) == mismatches(a, b)
    assert len(compiled.variants.compiled) == 1


def test_an_option_is_a_constant():
    compiled, x = kernel(payoff), np.arange(3.0)
    for _ in range(2):
        for args in (), ("put",), ("call",):
            assert compiled(x, *args).tolist() == payoff(x, *args).tolist()
    assert [x.name for x in compiled.compile(x, "put").metadata.arguments] == ["price"]
    with pytest.raises(ValueError, match="unknown kind 'a straddle, or something just as long'"):
        compiled(x, "a straddle, or something just as long")


@cpu_only
def test_an_option_with_many_values_becomes_data():
    @kernel
    def is_article(word):
        return word in ("a", "an", "the")

    words = [f"w{k}" for k in range(12)] + ["the", "a", "ann"]
    assert [*map(is_article, words)] == [word in ("a", "an", "the") for word in words]
    assert len(is_article.variants.compiled) == 9


def test_a_string_that_must_be_a_constant_is_one():
    def place(a, options, text):
        return np.searchsorted(a, 1.0, side=options[0]) + len(text) + ord(text[0])

    for side in "left", "right":
        agrees(place, np.array([0.0, 1.0, 1.0]), (side, 2), "xy")


@cpu_only
def test_strings_grow_in_loops_and_go_through_recursion():
    def backward(s):
        return backward(s[1:]) + s[0] if s else ""

    def run_lengths(s):
        out, last, count = "", "", 0
        for c in s:
            if c != last and count:
                out += f"{count}{last}"
                count = 0
            last, count = c, count + 1
        return backward(out + str(count) + last), isinstance(last, str), b"ab" + bytes((count,))

    agrees(run_lengths, "aaabccçç")


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("len(f'{k / 2:.1f}')", "cannot make a string of a float"),
        ("'{0.real}'.format(k)", "no value for the field"),
        ("s + k", "cannot add an int to a string"),
        ("s.encode('utf-16')", "only the strict encodings"),
        ("f'{k:s}'", "cannot format an int"),
    ],
)
def test_refusals(tmp_path, expression, cause):
    with pytest.raises(CompileError, match=cause):
        kernel(define(tmp_path, expression))("a", "b", 3)


def test_each_return_may_give_other_text():
    def judge(x, k):
        if k == 0:
            return "none"
        return "one" if k == 1 else f"mean {x.mean():.2f} of {len(x)}"

    for k in range(3):
        agrees(judge, np.arange(3.0), k)


def test_a_returned_string_shows_a_number_with_the_type_of_its_path():
    def shown(path, count, scale):
        number = count if path % 2 else scale
        if path > 2:
            return f"{count} {scale}"
        return f"{scale} {number}" if path else str(number)

    for path in range(4):
        agrees(shown, path, 1, 2.0)
