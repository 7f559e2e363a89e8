"""Strings that are cut, searched, joined and formatted, as literals, characters and views merge."""

from tests.fuzz.features import Program

CPU_ONLY = True
SEEDS = 4

_LETTERS = "aab Bé,ß1\U0001f600"
_ATOMS = ("s", "t", "c", "''", "'a'", "'b,'", "s[{k}:]", "t[:{k}]", "s[::-2]")
_TEXTS = (
    *(
        "{a}",
        "{a} + {b}",
        "{a} * (n % 3)",
        "{a}.strip({b})",
        "{a}.upper()",
        "{a} if n % 2 else {b}",
    ),
    *("{a}.replace({b}, c)", "{a}.join(({b}, c))", "str(n) + {a}", "f'{{n:03x}}{{c}}'"),
)
_NUMBERS = (
    *("len({a})", "{a}.find({b})", "{a}.count({b}, {k})", "int({a} < {b})", "int({a} == {b})"),
    *("int({a} in {b})", "int({a}.isalpha())", "int({a}.endswith({b}))", "ord(c)"),
)


def generate(rng):
    def filled(templates):
        a, b = (rng.choice(_ATOMS).format(k=rng.randint(-3, 3)) for _ in range(2))
        return rng.choice(templates).format(a=a, b=b, k=rng.randint(-3, 3))

    lines = ["def fuzzed(s, u):", "    n, t = 0, 'ab'", "    for c in u:"]
    for _ in range(rng.randint(1, 3)):
        lines.append(f"        {rng.choice('st')} = ({filled(_TEXTS)})[:20]")
        lines.append(f"        n += {filled(_NUMBERS)}")
    runs = [
        tuple("".join(rng.choices(_LETTERS, k=rng.randrange(most))) for _ in range(2))
        for most in (1, 3, 6, 9)
    ]
    return Program("\n".join([*lines, "    return s, t, n"]), runs)
