"""The kernels that a command line names."""

from collections.abc import Sequence

from kernelctl.cli.options import Options
from kernelctl.errors import KernelError
from kernelctl.runtime.kernel import Kernel
from kernelctl.runtime.loading import load_all


def select_kernels(
    specs: Sequence[str], options: Options
) -> tuple[list[Kernel], list[KernelError]]:
    """Every kernel of `specs` with `--set` applied, and an error for each that did not load."""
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
