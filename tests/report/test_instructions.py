import pytest

from kernelctl.report.listings import instruction_mix

X86 = {
    "vector_fma": ["vfmadd231ps\t(%rdi), %ymm1, %ymm0", "vfnmsub213pd\t%zmm2, %zmm1, %zmm0"],
    "vector_arithmetic": ["addps\t%xmm1, %xmm0", "vpminsd\t%ymm0, %ymm1, %ymm2"],
    "vector_divide": ["vsqrtps\t%ymm0, %ymm0", "vdivpd\t%ymm0, %ymm1, %ymm0"],
    "vector_memory": ["vmaskmovps\t(%rdi), %ymm1, %ymm0", "vbroadcastss\t.LCPI0_0(%rip), %ymm0"],
    "gather_scatter": ["vgatherdps\t%ymm2, (%rdi,%ymm1,4), %ymm0"],
    "shuffle": ["vbroadcastss\t%xmm0, %ymm0", "vpermilps\t$27, %ymm0, %ymm0  # ymm0 = ymm0[3,2]"],
    "scalar_float": ["vfmadd231ss\t%xmm2, %xmm1, %xmm0", "vcvttss2si\t%xmm0, %rax"],
    "scalar_memory": ["vmovss\t(%rdi), %xmm0", "movq\t8(%rdi), %rax", "pushq\t%rbx"],
    "integer": ["leaq\t(%rdi,%rsi), %rax", "popcntq\t%rax, %rax", "lock\t\taddl\t$1, (%rdi)"],
    "branch": ["jne\t.LBB0_1", "retq"],
    "call": ["callq\t*%rax"],
}
ARM = {
    "vector_fma": ["fmla\tv0.4s, v1.4s, v2.s[0]"],
    "vector_arithmetic": ["fadd\tv0.4s, v0.4s, v1.4s", "bic\tv0.16b, v0.16b, v1.16b"],
    "vector_divide": ["fsqrt\tv0.2d, v0.2d"],
    "vector_memory": ["ldp\tq0, q1, [x0, #-16]", "ld1r\t{ v0.4s }, [x1]"],
    "shuffle": ["dup\tv0.4s, w1", "zip1\tv0.4s, v0.4s, v1.4s", "movi\tv0.2d, #0"],
    "scalar_float": ["fmadd\ts0, s1, s2, s0"],
    "scalar_memory": ["ldr\ts0, [x0]", "stp\tx29, x30, [sp, #-16]!"],
    "integer": ["add\tx0, x0, #1  // v0.4s"],
    "branch": ["b.ne\t.LBB0_1", "cbz\tx0, .LBB0_2", "ret"],
    "call": ["bl\tmalloc"],
}


@pytest.mark.parametrize(("kinds", "bits"), [(X86, 512), (ARM, 128)])
def test_each_instruction_has_one_kind(kinds, bits):
    lines = [f"\t{line}" for group in kinds.values() for line in group]
    assembly = "\n".join(["\t.text", "kernel:", "\t.loc\t1 2 3", "\t.long\t0x3f800000", *lines])
    assert instruction_mix(assembly) == {
        "total": len(lines),
        "kinds": {kind: len(group) for kind, group in kinds.items()},
        "vector_bits": bits,
    }


def test_scalar_code_has_no_vector_width():
    mix = instruction_mix("\tvaddss\t%xmm0, %xmm1, %xmm0\n\tretq\n")
    assert mix == {"total": 2, "kinds": {"scalar_float": 1, "branch": 1}}
