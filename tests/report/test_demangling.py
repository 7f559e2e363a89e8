import subprocess
import sys

import pytest

from kernelctl.report.demangling import demangle, demangle_text
from tests.support.cli import invoke

LEGACY_RUST = "_ZN4core3ptr42drop_in_place$LT$alloc..string..String$GT$17h0123456789abcdefE"


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_Z7reverseIfLi256EEvPT_i", "void reverse<float, 256>(float*, int)"),
        ("__Z3foov", "foo()"),
        ("_Z3foov.cold", "foo() (.cold)"),
        ("_Z3fooi@@GLIBCXX_3.4", "foo(int)@@GLIBCXX_3.4"),
        ("_RNvC6_123foo3bar", "123foo::bar"),
        (LEGACY_RUST, "core::ptr::drop_in_place<alloc::string::String>::h0123456789abcdef"),
        ("?scale@@YAXPEAMH@Z", "void __cdecl scale(float *, int)"),
    ],
)
def test_each_scheme(symbol, name):
    assert demangle(symbol) == name
    assert demangle_text(f"at <{symbol}>, then.".encode()) == f"at <{name}>, then.".encode()


@pytest.mark.parametrize(
    "text", ["f", "i", "main", "", "_Z", "_Zebra", "_RED", "?", "?what", "_Z3foov\0", "_Z1\udcff"]
)
def test_what_is_not_a_symbol_is_unchanged(text):
    assert demangle(text) == text


def test_a_symbol_too_deep_for_the_native_stack_is_unchanged():
    symbol = "_Z1f" + "P" * 1_000_000 + "i"
    assert demangle(symbol) == symbol


def test_symbols_are_whole_words():
    assert demangle_text(b"x_Z3foov _Z3foov. why?x@@3HA") == b"x_Z3foov foo(). why?x@@3HA"


def test_the_filter_keeps_every_other_byte():
    noise = bytes(range(256)) + b"\r\n\x1b[1m f i \xff\xfe\r\n\n"
    done = subprocess.run(
        [sys.executable, "-m", "kernelctl", "demangle"],
        input=noise + b"call _Z3fooi@plt\r\n" + noise + b"_Z3barv",
        capture_output=True,
        check=True,
    )
    assert done.stdout == noise + b"call foo(int)@plt\r\n" + noise + b"bar()"


def test_arguments_give_a_line_each():
    assert invoke("demangle", "_Z3fooi", "main").out == "foo(int)\nmain\n"
    assert invoke("demangle", "_Z3fooi", "--json").json["symbols"] == [
        {"symbol": "_Z3fooi", "demangled_name": "foo(int)"}
    ]
