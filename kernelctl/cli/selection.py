"""The kernels that a command line names, and the target that they run on."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from kernelctl.cli import output
from kernelctl.cli.options import Options
from kernelctl.errors import KernelError, TargetUnavailable
from kernelctl.inputs import Request, share_request
from kernelctl.runtime.kernel import Kernel
from kernelctl.runtime.loading import load_all
from kernelctl.runtime.options import resolve_target
from kernelctl.targets.base import Target

Result = TypeVar("Result")


def runnable_target() -> Target:
    """The target in force, refused before any work is done if it cannot run here."""
    target = resolve_target(None)
    if reason := target.unavailable():
        raise TargetUnavailable(
            f"cannot run code for {target.name}: {reason}",
            hint="compile and inspect need no device; `kernelctl targets` shows what runs here",
        )
    return target


def select_kernels(
    specs: Sequence[str], options: Options
) -> tuple[list[Kernel], list[KernelError]]:
    """Every kernel of `specs` with `--set` applied, and an error for each that did not load."""
    resolve_target(None)  # a wrong name is one error, not one for each kernel
    kernels: list[Kernel] = []
    errors: list[KernelError] = []
    for spec in dict.fromkeys(specs):
        try:
            loaded = load_all(spec)
        except KernelError as error:
            errors.append(error)
        else:
            kernels += map(options.configure, loaded.kernels)
            errors += loaded.failures
    return kernels, errors


def compile_each(
    kernels: Sequence[Kernel],
    request: Request,
    work: Callable[[Kernel, Request], Result],
    errors: list[KernelError],
) -> list[Result]:
    """What `work` gives for each kernel. One that fails adds to `errors`, and the rest go on."""
    results = []
    requests = share_request(kernels, request)
    with output.progress("Compiling", len(kernels)) as update:
        for kernel, own in zip(kernels, requests, strict=True):
            update(f"Compiling {kernel.name}")
            try:
                results.append(work(kernel, own))
            except KernelError as error:
                errors.append(error)
            update(advance=1)
    return results
