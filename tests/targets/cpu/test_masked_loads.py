"""What LLVM makes of a masked load, for masks that it is known to get wrong."""

import pytest

from kernelctl.errors import Span
from kernelctl.ir.build import ONE, ZERO, integer, row_major
from kernelctl.ir.nodes import Lanes, Load, Variable
from kernelctl.ir.types import BOOL, I32, POINTER
from kernelctl.targets.cpu.codegen import parsed
from kernelctl.targets.cpu.machine import find_cpu
from kernelctl.targets.llvm.memory import Memory
from kernelctl.targets.llvm.operations import Operations
from kernelctl.targets.llvm.writer import LlvmFunction, LlvmModule, Value, literal

NOWHERE = Span("", 0, 0)


@pytest.mark.parametrize("count", [1, 9])
def test_lanes_that_are_known_to_be_off_are_not_loaded(count):
    cpu, module = find_cpu("x86-64-v3"), LlvmModule()
    function = LlvmFunction(module, "load", NOWHERE)
    base, mask = Variable("base", POINTER), Variable("mask", BOOL.with_lanes(32))
    first_lanes = literal("<32 x i1>", tuple(int(lane < count) for lane in range(32)))
    values = {
        base: Value("ptr", "%base"),
        mask: function.binary("and", Value("<32 x i1>", "%on"), first_lanes),
        ZERO: literal("i64", 0),
    }
    array = row_major(base, I32, (integer(count),))
    load = Load(Variable("x", I32.with_lanes(32)), array, (ZERO,), NOWHERE, Lanes(ONE, mask))
    loaded = Memory(Operations(function, cpu.machine), values.__getitem__).load(load)
    function.store(loaded, Value("ptr", "%out"))
    function.do("ret void")
    function.finish("void @load(ptr %base, ptr %out, <32 x i1> %on)")
    with parsed(module.text(), cpu) as unit:
        unit.optimise()
        reads = [line.split()[0] for line in unit.assembly().splitlines() if "(%rdi)" in line]
    assert reads
    assert all("maskmov" in instruction for instruction in reads)
