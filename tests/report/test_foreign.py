"""Files from other compilers. fixtures/build.sh made them."""

import random
import re
import struct
import tomllib
from pathlib import Path

import pytest

from kernelctl.cli.foreign import foreign_blocks
from kernelctl.errors import ArgumentError
from kernelctl.report.foreign import read_foreign
from tests.support.cli import invoke

FIXTURES = Path(__file__).parent / "fixtures"
REVERSE = "void reverse<float, 256>(float*, int)"
BINARIES = ["kernels.ptx", "kernels.sm_90.cubin", "scale.spv", "functions.object"]


def kernels_of(path):
    result = invoke("inspect", path, "--json")
    assert result.code == 0, result.err
    return {kernel["demangled_name"]: kernel for kernel in result.json["kernels"]}


def archive_of(*members):
    parts = (f"{'x.o/':48}{len(x):<10}`\n".encode() + x + b"\n" * (len(x) % 2) for x in members)
    return b"!<arch>\n" + b"".join(parts)


def test_ptx():
    kernels = kernels_of(FIXTURES / "kernels.ptx")
    assert list(kernels) == [REVERSE, "lookup"]
    assert kernels[REVERSE]["arch"] == "sm_90"
    assert kernels[REVERSE]["resources"] == {
        "shared_bytes": 1024,
        "local_bytes": 0,
        "parameter_bytes": 12,
        "max_threads": [256, 1, 1],
    }
    assert kernels["lookup"]["resources"]["local_bytes"] == 256
    assert [x["type"] for x in kernels["lookup"]["parameters"]] == ["u64", "b8[16]", "u8"]


def test_ptx_shared_memory_belongs_to_the_kernels_that_reach_it(tmp_path):
    path = tmp_path / "shared.ptx"
    path.write_text("""
        /* .entry commented() {} */ .version 8.0 .target sm_90a, debug
        .file 1 "a { .entry b"
        .shared .align 4 .b8 table[200];
        .extern .shared .align 16 .b8 dynamic[];
        .func (.param .b32 result) peek();
        .entry calls(.param .u64 .ptr .global .align 16 p, .param .f32 x) .reqntid 32, 4 {
            .shared .v2 .f32 pairs[2][4];
            { call.uni (r), peek, (); }
        }
        .entry sized { ld.shared.f32 %f1, [dynamic]; }
        .func (.param .b32 result) peek() { ld.shared.f32 %f1, [table]; }
    """)
    kernels = kernels_of(path)
    assert list(kernels) == ["calls", "sized"]
    calls, sized = (kernel["resources"] for kernel in kernels.values())
    assert (calls["shared_bytes"], calls["workgroup"]) == (200 + 64, [32, 4, 1])
    assert (sized["shared_bytes"], sized["dynamic_shared"]) == (0, True)
    assert kernels["calls"]["arch"] == "sm_90a"


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_a_cubin_agrees_with_ptxas(arch):
    kernels = kernels_of(FIXTURES / f"kernels.{arch}.cubin")
    assert set(kernels) == {REVERSE, "lookup"}
    report = (FIXTURES / f"kernels.{arch}.txt").read_text()
    for kernel in kernels.values():
        pattern = (
            rf"entry function '{kernel['entrypoint']}'.*?(\d+) bytes stack.*?Used (\d+)([^\n]*)"
        )
        stack, registers, rest = re.search(pattern, report, re.DOTALL).groups()
        shared = re.search(r"(\d+) bytes smem", rest)
        assert kernel["arch"] == arch
        assert kernel["resources"]["registers"] == int(registers)
        assert kernel["resources"]["stack_bytes"] == int(stack)
        assert kernel["resources"]["shared_bytes"] == (int(shared[1]) if shared else 0)
    parameters = kernels["lookup"]["parameters"]
    assert [(x["offset"], x["bytes"]) for x in parameters] == [(0, 8), (8, 16), (24, 1)]


@pytest.mark.parametrize("order", "<>")
def test_spirv_in_either_byte_order(order, tmp_path):
    data = (FIXTURES / "scale.spv").read_bytes()
    layout = f"{len(data) // 4}I"
    (tmp_path / "module").write_bytes(
        struct.pack(order + layout, *struct.unpack(f"<{layout}", data))
    )
    kernel = kernels_of(tmp_path / "module")["main"]
    assert kernel["arch"] == "spirv1.3"
    assert kernel["resources"] == {
        "stage": "compute",
        "workgroup": [64, 2, 1],
        "shared_bytes": 512,
        "capabilities": ["Shader", "Float64"],
    }
    assert kernel["parameters"] == [
        {"name": "source", "type": "f32[]", "access": "read", "set": 0, "binding": 0},
        {"name": "y", "type": "f64x2[]", "access": "write", "set": 1, "binding": 3},
        {"name": "n", "type": "u32", "offset": 0},
        {"name": "factor", "type": "f64", "offset": 8},
    ]


def test_elf_lists_defined_functions_only():
    functions = kernels_of(FIXTURES / "functions.object")
    assert {name: x["resources"]["binding"] for name, x in functions.items()} == {
        "hidden(int)": "local",
        "float maths::twice<float>(float)": "weak",
        "plain": "global",
    }
    assert (functions["plain"]["arch"], functions["plain"]["resources"]["code_bytes"]) == (
        "x86-64",
        31,
    )


def test_a_stripped_library_lists_its_exports():
    exports = {"plain", "float maths::twice<float>(float)"}
    assert set(kernels_of(FIXTURES / "stripped.library")) == exports


def test_a_static_library_lists_its_members_functions(tmp_path):
    member = FIXTURES / "functions.object"
    (tmp_path / "lib.a").write_bytes(archive_of(b"odd", member.read_bytes()))
    assert kernels_of(tmp_path / "lib.a") == kernels_of(member)


@pytest.mark.parametrize("name", BINARIES)
def test_every_format_names_every_kernel(name):
    kernels = kernels_of(FIXTURES / name)
    assert all(x in invoke("inspect", FIXTURES / name).out for x in kernels)
    markdown = invoke("inspect", FIXTURES / name, "--format", "markdown").out
    assert all(x in markdown.replace("\\", "") for x in kernels)
    toml = tomllib.loads(invoke("inspect", FIXTURES / name, "--format", "toml").out)
    assert toml["kernels"] == list(kernels.values())


@pytest.mark.parametrize(
    ("name", "kind"), list(zip(BINARIES, ["PTX", "ELF", "SPIR-V", "ELF"], strict=True))
)
def test_a_truncated_file_says_what_it_is_not(name, kind, tmp_path):
    data = (FIXTURES / name).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) * 3 // 4 & ~3])
    result = invoke("inspect", tmp_path / name)
    assert (result.code, result.out) == (2, "")
    assert f"is not a valid {kind}" in result.err


@pytest.mark.parametrize("data", [b"", b"hello\n", b"\x89PNG\r\n\x1a\n" + bytes(99)])
def test_an_unknown_file_says_what_it_is_not(data, tmp_path):
    (tmp_path / "file.cubin").write_bytes(data)
    result = invoke("inspect", tmp_path / "file.cubin", "--json")
    assert result.code == 2
    assert "not an ELF object or library, a cubin, PTX or SPIR-V" in result.json["error"]["message"]


@pytest.mark.parametrize("extra", [["--show", "asm"], ["n=4"], ["--target", "cpu"]])
def test_options_for_sources_are_refused(extra):
    result = invoke("inspect", FIXTURES / "kernels.ptx", *extra)
    assert result.code == 2
    assert "inspected alone" in result.err


def mutate(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        at = rng.randrange(len(data) or 1)
        match rng.randrange(8):
            case 0:
                del data[at : at + rng.choice([1, 4, 64, len(data)])]
            case 1:
                data[at:at] = data[rng.randrange(len(data) or 1) :][:16]
            case 2 | 3:
                word = rng.choice([0, 1, rng.randrange(80), 0x7FFFFFFF, 0xFFFFFFFF])
                data[at & ~3 : (at & ~3) + 4] = struct.pack("<I", word)
            case _:
                data[at : at + 1] = rng.randbytes(1)
    return data


@pytest.mark.parametrize("name", [*BINARIES, "stripped.library", "archive"])
def test_a_mutated_file_is_read_or_refused(name, tmp_path):
    original = (FIXTURES / name.replace("archive", "functions.object")).read_bytes()
    original = archive_of(original) if name == "archive" else original
    path, refused, rounds = tmp_path / "mutant", 0, 200
    for seed in range(rounds):
        path.write_bytes(mutate(original, random.Random(seed)))
        try:
            kind, kernels = read_foreign(path)
        except ArgumentError as error:
            assert " is not " in error.message
            refused += 1
        else:
            assert foreign_blocks("mutant", kind, [kernel.describe() for kernel in kernels])
    assert 0 < refused < rounds
