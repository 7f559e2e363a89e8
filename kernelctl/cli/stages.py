"""The stages of compilation that `--show` and `--emit` name."""

from typing import TYPE_CHECKING, Annotated

from kernelctl.cli.options import parse_choice, text_option
from kernelctl.cli.output import Listing
from kernelctl.errors import ArgumentError

if TYPE_CHECKING:
    from kernelctl.ir.signature import Specialisation
    from kernelctl.runtime.kernel import Kernel
    from kernelctl.runtime.variant import Variant

LEXERS = {
    "source": "python",
    "ir": "python",
    "llvm": "llvm",
    "asm": "gas",
    "ptx": "ptx",
    "spirv": "text",
}
GPU_STAGES = {"ptx": "cuda", "spirv": "vulkan"}
_OWN_STAGES = {family: stage for stage, family in GPU_STAGES.items()}
ShowOption = Annotated[
    str | None,
    text_option(
        "--show",
        metavar="|".join(LEXERS),
        help="Print one stage; ir:PASS is the IR after that pass.",
    ),
]


def parse_stage(text: str | None) -> str | None:
    if text is not None and text.startswith("ir:"):
        from kernelctl.passes.cpu.pipeline import PASS_NAMES
        from kernelctl.passes.gpu import pipeline as on_gpu

        # The entry that is shown may be for any target, and that target has the last word.
        known = dict.fromkeys((*PASS_NAMES, *on_gpu.PASS_NAMES))
        if text[3:] not in known:
            passes = ", ".join(known)
            raise ArgumentError(f"there is no pass {text[3:]!r}", hint=f"the passes are {passes}")
        return text
    return None if text is None else parse_choice("--show", text, list(LEXERS))


def early_listing(kernel: "Kernel", specialisation: "Specialisation", stage: str) -> Listing:
    """A stage of the IR, made without the stages after it."""
    from kernelctl.ir.mangling import mangle
    from kernelctl.runtime.compilation import define
    from kernelctl.runtime.options import resolve_target

    definition = define(kernel, specialisation)
    text = resolve_target(None).listing(definition, mangle(definition.info).entrypoint, stage)
    return Listing(text, LEXERS["ir"])


def stage_listing(compiled: "Variant", stage: str) -> Listing:
    from kernelctl.report.listings import interleave
    from kernelctl.targets import family_of

    if stage == "source":
        return Listing(compiled.debug_info.text, compiled.debug_info.lang_tag)
    target = compiled.metadata.target
    family = family_of(target)
    if stage in GPU_STAGES and family != GPU_STAGES[stage]:
        raise ArgumentError(
            f"the target {target} has no {stage} stage",
            hint=f"use --show {_OWN_STAGES.get(family, 'asm')}, or --target {GPU_STAGES[stage]}",
        )
    text = compiled.listing(stage)
    if stage in ("asm", "ptx"):
        text = interleave(text, compiled.debug_info)
    return Listing(text, LEXERS[stage.partition(":")[0]])
