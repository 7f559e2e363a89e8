"""Python integers from 2**63 to 2**64 - 1, as constants and from the shell."""

import pytest

from kernelctl import ArgumentError, Const, kernel, load
from tests.support.cli import invoke

MASK = 2**64 - 1


def test_a_const_may_be_large():
    @kernel
    def mixed(seed: Const[int]):
        return (seed * 3 & MASK) // 2, seed > 0

    for seed in MASK, MASK, -1, MASK, 2**63, -(2**63), 2**63 - 1:
        assert mixed(seed) == mixed.reference(seed) == mixed.__wrapped__(seed)
    with pytest.raises(ArgumentError, match="must fit"):
        mixed(2**64)


def test_a_files_constant_may_be_large(tmp_path):
    file = tmp_path / "step.toml"
    file.write_text(
        'body = "return h * 0x100000001B3 & MASK"\n'
        f'[args]\nh = "int"\n[constants]\nMASK = {MASK:#x}\n'
    )
    step = load(file)
    assert step(MASK - 5) == step(MASK - 5) == (MASK - 5) * 0x100000001B3 & MASK


@pytest.mark.parametrize("annotation", ["", ": int", ": Const[int]"])
def test_the_shell_takes_a_large_int(tmp_path, annotation):
    file = tmp_path / "half.py"
    file.write_text(
        f"from kernelctl import *\n@kernel\ndef half(seed{annotation}):\n    return seed >> 1\n"
    )
    assert str(MASK >> 1) in invoke("run", str(file), f"seed={MASK}", "--check").out
