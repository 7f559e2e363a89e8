"""The modules themselves, which need no driver."""

import re
from pathlib import Path

import pytest

import kernelctl
from kernelctl.ir.types import F32
from kernelctl.report.foreign.spirv import read_spirv
from kernelctl.targets.vulkan.profile import Profile
from kernelctl.targets.vulkan.slicing import only_entry_point
from kernelctl.targets.vulkan.target import VulkanTarget
from tests.support.language import build
from tests.support.vulkan import spirv_tool

BUNDLED = sorted(path.stem for path in (Path(__file__).parents[3] / "kernels").glob("*.*"))
ATOMICS = [
    f"shader{space}{kind}"
    for space in ("Buffer", "Shared")
    for kind in ("Int64Atomics", "Float32AtomicAdd", "Float64AtomicAdd")
]
LARGE = Profile(32, 1024, 48 << 10, (1 << 31) - 1, 1 << 18, frozenset(ATOMICS), fma=True)
SCATTER = """
def scatter(at: i32[n], x: f32[n], out: f32[m]):
    for i in prange(n):
        out[at[i]] += x[i]
"""


def target_for(profile):
    target = VulkanTarget("portable")
    target.profile, target.capabilities = profile, profile.capabilities
    return target


def definition_of(kernel):
    return kernel.compile(target="vulkan:portable").definition


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_kernels_are_valid_for_the_least_device_and_a_large_one(name):
    least = kernelctl.load(name).compile(target="vulkan:portable")
    large = target_for(LARGE).build(least.definition, "main").artefact
    for artefact in (least.module, large):
        spirv_tool("spirv-val", data=artefact.code)
    for entry in read_spirv(least.module.code).kernels:
        assert entry.resources["workgroup"][0] <= 128
        assert entry.resources["shared_bytes"] <= 16 * 1024
        assert not any("Shuffle" in x or "Atomic" in x for x in entry.resources["capabilities"])


def test_each_entry_point_makes_a_module_of_its_own():
    code = kernelctl.load("softmax").compile(target="vulkan:portable").module.code
    entries = read_spirv(code).kernels
    assert len(entries) > 1
    for entry in entries:
        alone = only_entry_point(code, entry.entrypoint)
        spirv_tool("spirv-val", data=alone)
        assert read_spirv(alone).kernels == (entry,)
        shared = re.findall(rb"OpVariable \S+ Workgroup", disassembled(alone))
        assert 0 < len(shared) < len(re.findall(rb"OpVariable \S+ Workgroup", disassembled(code)))


def test_the_validator_can_fail():
    code = kernelctl.load("saxpy").compile(target="vulkan:portable").module.code
    with pytest.raises(AssertionError, match="OpFunctionEnd"):
        spirv_tool("spirv-val", data=code[:-4])


@pytest.mark.parametrize("name", ["softmax", "black_scholes"])
def test_the_listing_assembles_to_the_module(name):
    compiled = kernelctl.load(name).compile(target="vulkan:portable")
    text = compiled.listing("spirv")
    assembled = spirv_tool("spirv-as", "-o", "-", data=text.encode())
    assert text.count("; NoContraction") == disassembled(compiled.module.code).count(
        b"NoContraction"
    )
    assert instructions(assembled) == instructions(compiled.module.code)


def disassembled(code):
    return spirv_tool("spirv-dis", "--raw-id", data=code, environment=())


def instructions(code):
    """Without those that the listing folds away. Assembling numbers the ids by their first use."""
    text = re.sub(rb".*(OpName|NoContraction).*", b"", disassembled(code))
    return spirv_tool("spirv-as", "-o", "-", data=text)


def test_a_float_update_is_one_instruction_only_where_the_device_has_it():
    definition = definition_of(build(SCATTER))
    assert ("add", F32) in LARGE.capabilities.atomics
    assert "OpAtomicFAddEXT" in target_for(LARGE).listing(definition, "main", "spirv")
    assert "OpAtomicFAddEXT" not in target_for(Profile()).listing(definition, "main", "spirv")


def test_only_debug_builds_hold_the_path_and_lines():
    plain, debug = (
        build(SCATTER, debug=x).compile(target="vulkan:portable") for x in (False, True)
    )
    spirv_tool("spirv-val", data=debug.module.code)
    assert debug.definition.span.file.encode() in debug.module.code
    assert b".py" not in plain.module.code


def test_a_kernel_with_no_device_work_is_still_a_valid_module():
    module = build("def successor(a: i32):\n    return a + 1").compile(target="vulkan").module
    spirv_tool("spirv-val", data=module.code)
    assert [entry.entrypoint for entry in read_spirv(module.code).kernels] == [module.entrypoint]


def test_only_memory_that_passes_between_threads_is_coherent():
    mirrored = build("""
        def mirrored(x: f32[m, n], work: f32[m, n], out: f32[m, n]):
            for i in prange(m):
                for j in prange(n):
                    work[i, j] = x[i, j] * 2
                for j in prange(n):
                    out[i, j] = work[i, n - 1 - j]
        """)
    assert "Coherent" in mirrored.compile(target="vulkan:portable").listing("spirv")
    assert "Coherent" not in kernelctl.load("matmul").compile(target="vulkan:portable").listing(
        "spirv"
    )


@pytest.mark.parametrize(
    "later",
    [
        "out[i, label[i]] = 1",
        "for j in prange(n): out[i, label[j % m]] += 1",
        "for j in prange(n): out[i, n - 1 - j] = j",
    ],
)
def test_a_barrier_orders_two_writes_to_an_array_that_is_never_read(later):
    rewritten = build(f"""
        def rewritten(label: i32[m], out: i32[m, n]):
            for i in prange(m):
                for j in prange(n):
                    out[i, j] = 0
                {later}
        """)
    listing = rewritten.compile(target="vulkan:portable").listing("spirv")
    barriers = [line for line in listing.splitlines() if "OpControlBarrier" in line]
    # AcquireRelease, UniformMemory and WorkgroupMemory.
    assert barriers and all(line.endswith(f"_{0x8 | 0x40 | 0x100}") for line in barriers)
    assert "Coherent" in listing


@pytest.mark.parametrize(
    ("choices", "same"), [("work if flag else x", True), ("y if flag else x", False)]
)
def test_two_parameters_may_be_one_array(choices, same):
    chosen = build(f"""
        def chosen(x: f32[m, n], y: f32[m, n], work: f32[m, n], out: f32[m, n], flag: bool):
            source = {choices}
            for i in prange(m):
                for j in prange(n):
                    work[i, j] = j
                for j in prange(n):
                    out[i, j] = source[i, n - 1 - j]
        """)
    assert ("Coherent" in chosen.compile(target="vulkan:portable").listing("spirv")) == same
