"""A fixture that has NVIDIA's assembler judge the PTX of every kernel that a test compiles."""

import os

import pytest

from kernelctl import CompileError
from kernelctl.ir.calls import CallGraph
from kernelctl.ir.mangling import mangle
from kernelctl.ir.nodes import Print
from kernelctl.ir.walk import applies, contains, walk
from kernelctl.runtime import compilation
from kernelctl.targets import get_target
from tests.support.cuda import ARCHITECTURES, assemble, find_ptxas


@pytest.fixture(autouse=True)
def ptx_assembles(monkeypatch, pytestconfig):
    """Only beside the CPU's run of a suite, so that it happens once."""
    definitions, build_entry = [], compilation.build_entry

    def noting(source, lowered, identity, target, tuned):
        entry = build_entry(source, lowered, identity, target, tuned)
        if target.name == "cpu":
            definitions.append(lowered.definition)
        return entry

    if pytestconfig.getoption("ptx") and (find_ptxas() or os.environ.get("CI")):
        monkeypatch.setattr(compilation, "build_entry", noting)
    yield
    monkeypatch.setenv("KERNELCTL_VERIFY", "0")  # the run on Vulkan verifies the same passes
    # The oldest generation's PTX is what a driver would compile for the others too.
    target = get_target(f"cuda:{ARCHITECTURES[0]}")
    for definition in definitions:
        recurses = CallGraph(definition.body, definition.functions).recursive
        if definition.info.specialisation.serial or recurses or contains(definition.code, Print):
            continue  # the language keeps these to the CPU
        try:
            ptx = target.build(definition, mangle(definition.info).entrypoint).artefact.code
        except CompileError:
            if any(applies(statement, "field") for statement in walk(definition.code)):
                continue  # so it does objects that need a heap
            raise
        for arch in ARCHITECTURES:
            assemble(ptx, arch, "-O0")
