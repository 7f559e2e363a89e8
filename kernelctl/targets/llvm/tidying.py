"""Our LLVM text as a module, and the few of LLVM's passes that it goes through."""

import llvmlite.binding as llvm

from kernelctl.errors import InternalError


class _PassManager(llvm.ModulePassManager):
    """Frees its passes. In llvmlite's own class, an inherited method that does nothing wins."""

    _dispose = llvm.NewPassManager._dispose


def parse(text: str, machine: llvm.TargetMachine, context: llvm.ContextRef) -> llvm.ModuleRef:
    """Give each module a context of its own, since a context never frees a constant or a type."""
    heading = (
        f'source_filename = "kernelctl"\ntarget triple = "{machine.triple}"\n'
        f'target datalayout = "{machine.target_data}"\n'
    )
    try:
        module = llvm.parse_assembly(heading + text, context)
        module.verify()  # the code generator would end the process instead
    except RuntimeError as error:
        raise InternalError(f"invalid LLVM code: {error}") from error
    return module


def tidy(module: llvm.ModuleRef, machine: llvm.TargetMachine) -> None:
    """Our IR is already inlined, unrolled and on lanes or a grid, so LLVM has little to do."""
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    # llvmlite leaks 1.5 KiB with each builder, but one that has run keeps dangling pointers.
    with (
        options,
        llvm.create_pass_builder(machine, options) as builder,
        _PassManager() as passes,
    ):
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_loop_rotate_pass()
        passes.add_simplify_cfg_pass()
        passes.run(module, builder)
