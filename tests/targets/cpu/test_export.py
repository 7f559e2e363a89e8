"""C and C++ programs that link what `compile --emit` writes."""

import ctypes
import io
import os
import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from tests.support.cli import invoke
from tests.support.processes import run

pytestmark = pytest.mark.skipif(
    not (shutil.which("gcc") and shutil.which("g++")), reason="needs gcc and g++"
)
STRICT = ("-Wall", "-Wextra", "-Werror", "-pedantic")
SOURCES = Path(__file__).parent / "exported"
ROWS, COLUMNS = 700, 301


def emit(kernels, kind, path, *options):
    result = invoke("compile", kernels, "--emit", kind, "-o", path, *options)
    assert result.code == 0, result.err


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    for kind, name in (("header", "kernels.h"), ("obj", "kernels.o"), ("so", "libkernels.so")):
        emit(SOURCES / "kernels.py", kind, folder / name)
    return folder


@pytest.fixture(scope="module")
def library(folder):
    return ctypes.CDLL(str(folder / "libkernels.so"))


@pytest.mark.parametrize(
    "command",
    [
        "gcc -std=c99 {} -L. -lkernels -Wl,-rpath,$ORIGIN",
        "g++ -std=c++11 -x c++ {} -x none kernels.o -pthread -lm",
    ],
    ids=["C", "C++"],
)
def test_a_program_gets_numpys_answers_on_threads_and_a_fault_in_words(folder, command):
    words = [word.format(SOURCES / "program.c") for word in command.split()]
    run(*words, *STRICT, "-I.", "-o", "program", folder=folder)
    x = np.random.default_rng(0).normal(size=(ROWS, COLUMNS)).astype(np.float32)
    x.tofile(folder / "x.bin")
    lines = run(folder / "program", ROWS, COLUMNS, folder=folder).splitlines()
    report = dict(line.split(": ", 1) for line in lines)
    expected = np.log(np.exp(0.5 * x.astype(float)).sum(axis=1))
    np.testing.assert_allclose(np.fromfile(folder / "out.bin", np.float32), expected, rtol=1e-5)
    assert float(report.pop("total")) == pytest.approx(expected.sum(), rel=1e-5)
    message = report.pop("message")
    line = (SOURCES / "kernels.py").read_text().splitlines().index("        out[i] = x[at[i]]")
    assert message.startswith(f"kernels.py:{line + 1}:")
    assert all(word in message for word in ("123456", "'x'", str(ROWS)))
    assert report == {
        "threads": "3",
        "forked child": "0",
        "out of range": "1",
        "with no record": "1",
        "next call": "0",
        "overlap": "5 arrays 'x' and 'out' overlap, and one is written",
        "negative": "4 dimension n must be from 0 to 281474976710656, not -1",
        "null": "6 'at' is NULL or not aligned for its type",
        "empty": "0",
        "packed": "0 1",
        "ramp": "3 8 -2 253 508 1",
        "printed": "-2 0.1 1e+20 True 100%",
    }


def test_a_library_needs_no_python_and_shows_only_its_interface(folder):
    symbols = ELFFile.load_from_path(folder / "libkernels.so").get_section_by_name(".dynsym")
    names = {x.name: x["st_shndx"] != "SHN_UNDEF" for x in symbols.iter_symbols()}
    assert not [name for name in names if "Py" in name]
    kernels = ["log_sums", "take", "ramp", "show", "endless", "class"]
    typed = {f"kc_{name}{end}" for name in kernels for end in ("", "_packed", "_message")}
    defined = {name for name, own in names.items() if own and not name.startswith("_")}
    assert defined == typed | {"kc_set_threads", "kc_thread_counts"}


def test_another_thread_can_stop_a_kernel(library):
    fault, result = (ctypes.c_int32 * 10)(), ctypes.c_int64()
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(library.kc_endless, ctypes.c_int64(1), ctypes.byref(result), fault)
        while not wait([call], 0.01).done:
            fault[0] = 3
    assert call.result() == 3


def test_complex_numbers_come_by_address_and_return_in_parts(tmp_path):
    (tmp_path / "turn.py").write_text(
        "from kernelctl import c128, kernel\n@kernel\n"
        "def turn(a: c128[2], by: complex):\n    return a[1] * by\n"
    )
    emit(tmp_path / "turn.py", "so", tmp_path / "libturn.so")
    a, by, result = (ctypes.c_double * 4)(0, 0, 1, 2), (ctypes.c_double * 2)(0, 1), np.zeros((2, 1))
    turn = ctypes.CDLL(str(tmp_path / "libturn.so")).kc_turn
    assert turn(a, by, result[0].ctypes, result[1].ctypes, None) == 0
    assert result.tolist() == [[-2], [1]]


def test_a_library_recurses_and_checks_its_stack(tmp_path):
    (tmp_path / "depth.py").write_text(
        "from kernelctl import kernel\n@kernel\n"
        "def depth(k: int):\n    return depth(k - 1) + 1 if k else 0\n"
    )
    emit(tmp_path / "depth.py", "so", tmp_path / "libdepth.so")
    library = ctypes.CDLL(str(tmp_path / "libdepth.so"))
    fault, result, text = (ctypes.c_int32 * 10)(), ctypes.c_int64(), (ctypes.c_char * 200)()
    assert library.kc_depth(ctypes.c_int64(5000), ctypes.byref(result), fault) == 0
    assert result.value == 5000
    assert library.kc_depth(ctypes.c_int64(-1), ctypes.byref(result), fault) == 1
    library.kc_depth_message(fault, text, 200)
    assert b"the recursion is too deep for this call of 'depth'" in text.value


def test_two_objects_and_their_headers_go_in_one_program(folder):
    emit("saxpy", "obj", folder / "saxpy.o")
    emit("saxpy", "header", folder / "saxpy.h")
    (folder / "both.c").write_text(
        '#include "kernels.h"\n#include "saxpy.h"\n#include "saxpy.h"\n'
        "int main(void) { float x = 3, y = 1; int64_t sum = 0; kc_set_threads(2);\n"
        "return kc_saxpy(2, &x, &y, 1, 0) || kc_class(1, 2, 4, &sum, 0) || y != 7 || sum != 7; }\n"
    )
    run("gcc", *STRICT, "both.c", "kernels.o", "saxpy.o", "-o", "both", folder=folder)
    run(folder / "both")


@pytest.mark.parametrize(("target", "machine"), [("cpu:aarch64", "AArch64"), ("cpu:x86-64", "x64")])
def test_objects_for_other_machines(tmp_path, target, machine):
    emit("dot", "obj", tmp_path / "dot.o", "--target", target)
    file = ELFFile(io.BytesIO((tmp_path / "dot.o").read_bytes()))
    assert file.get_machine_arch() == machine
    assert file.get_section_by_name(".symtab").get_symbol_by_name("kc_dot")


def test_kernels_whose_functions_would_clash_are_refused(tmp_path):
    for name in ("a", "a_packed"):
        (tmp_path / f"{name}.toml").write_text('body = "return 1"\n[args]\n')
    result = invoke("compile", tmp_path, "--emit", "obj", "-o", tmp_path / "a.o")
    assert result.code == 2 and "kc_a_packed" in result.err
    assert not os.path.exists(tmp_path / "a.o")
