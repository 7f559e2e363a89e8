"""A kernel's `print` where there is no Python: the same text, through C's standard output."""

from kernelctl.targets.cpu import abi
from kernelctl.targets.cpu.native.writer import (
    Local,
    Word,
    choose,
    counting,
    external,
    from_word,
    give,
    greatest,
    instruction,
    leave_if,
    load,
    loop,
    module,
    public,
    routine,
    scratch,
    string,
    to_word,
    when,
)

_DIGITS_BYTES = 40
_INFINITY = 0x7FF << 52


def _printf(format: str, *values: Word, last: str = "i64") -> None:
    types = [*["i64"] * len(values), last]
    external("printf", string(format), *values, types=types, fixed=1)


@routine
def _print_float(bits: Word, is_single: Word) -> None:
    """The fewest digits that read back as the same number, laid out as Python's `repr` does."""
    magnitude = bits & (1 << 63) - 1
    with when(magnitude >= _INFINITY):
        infinite = choose(bits < 0, string("-inf"), string("inf"))
        _printf("%s", choose(magnitude > _INFINITY, string("nan"), infinite))
        give()
    text, types = scratch(_DIGITS_BYTES), [*["i64"] * 4, "double"]
    with counting(0, 17) as decimals:
        format = string("%.*e")
        external("snprintf", text, _DIGITS_BYTES, format, decimals, bits, types=types, fixed=3)
        shown = external("strtod", text, 0, returns="double")
        single = from_word(external("strtof", text, 0, returns="float"), "float")
        widened = to_word(instruction(f"fpext float {single} to double"), "double")
        with when(choose(is_single != 0, widened, shown) == bits):
            exponent = external("strtol", external("strchr", text, ord("e")) + 1, 0, 10)
            with when((exponent < -4) | (exponent >= choose(is_single != 0, 6, 16))):
                _printf("%s", text)
                give()
            _printf("%.*f", greatest(decimals - exponent, 1), shown, last="double")
            give()


@routine
def _print_value(code: Word, value: Word) -> None:
    for letter, format in (("i", "%lld"), ("u", "%llu")):
        with when(code == ord(letter)):
            _printf(format, value)
            give()
    with when(code == ord("b")):
        _printf("%s", choose(value != 0, string("True"), string("False")))
        give()
    _print_float(value, choose(code == ord("d"), 0, 1))


@public(abi.PRINT, "ptr ptr", "void")
def print_through_c(format: Word, values: Word) -> None:
    module().items["stdout"] = "@stdout = external global ptr"
    stream = load(to_word("@stdout", "ptr"))
    external("flockfile", stream)  # so that the lines of different threads do not mix
    cursor, value = Local(format), Local(values)
    with loop():
        plain = external("strcspn", cursor, string("%"))
        external("fwrite", cursor, 1, plain, stream)
        leave_if(load(cursor + plain, "i8") == 0)
        code = load(cursor + plain + 1, "i8")
        cursor.set(cursor + plain + 2)
        with when(code == ord("%")):
            external("fputc", code, stream)
        with when(code != ord("%")):
            _print_value(code, value[0])
            value.set(value + 8)
    external("funlockfile", stream)
