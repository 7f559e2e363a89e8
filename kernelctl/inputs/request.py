"""What the user asked for, before any kernel's signature gives it a meaning."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from kernelctl.errors import ArgumentError, KernelError, suggest
from kernelctl.inputs.examples import example_keywords
from kernelctl.inputs.grammar import spelt_type, sweep_values
from kernelctl.ir.signature import ArrayType
from kernelctl.runtime.kernel import Kernel


class Request(NamedTuple):
    values: Mapping[str, Any] = {}  # text in the NAME=VALUE grammar, numbers, lists or arrays
    archive: str | None = None  # an .npz file; `values` win over its keys
    seed: int = 0


def expand_sweeps(request: Request) -> list[Request]:
    """One request for each combination of the swept values."""
    choices = [sweep_values(value) or [value] for value in request.values.values()]
    return [
        request._replace(values=dict(zip(request.values, chosen, strict=True)))
        for chosen in product(*choices)
    ]


def known_names(kernel: Kernel, request: Request) -> list[str]:
    """What NAME can be: a parameter, a dimension, or a keyword of the example function."""
    signature, example = kernel.signature, kernel.source.example
    names = [parameter.name for parameter in signature.parameters]
    entries = {**(example if isinstance(example, Mapping) else {}), **request.values}
    types = [spelt_type(entries.get(name)) for name in names]
    extents = [x for found in types if isinstance(found, ArrayType) for x in found.shape if x]
    names += [*signature.dimensions, *(name for extent in extents for name in extent.terms)]
    parameters = names[: len(signature.parameters)]
    names += [name for name in request.values if re.split(r"[.\[]", name)[0] in parameters]
    return list(dict.fromkeys([*names, *example_keywords(kernel.source)]))


def unknown_name(name: str, owner: str, known: Sequence[str]) -> ArgumentError:
    hint = suggest(name, known) or f"the names are {', '.join(known) or 'none'}"
    return ArgumentError(f"{owner} no argument, dimension or constant called {name!r}", hint=hint)


def share_request(kernels: Sequence[Kernel], request: Request) -> list[Request]:
    """For each kernel, the part of `request` that it knows. A name that none knows is an error."""
    if len(kernels) == 1:
        return [request]
    known = []
    for kernel in kernels:
        try:
            known.append(known_names(kernel, request))
        except KernelError:
            known.append(list(request.values))  # it fails again, and is reported, in its turn
    everything = list(dict.fromkeys(name for names in known for name in names))
    for name in request.values:
        if kernels and name not in everything:
            raise unknown_name(name, "these kernels have", everything)
    return [
        request._replace(values={key: x for key, x in request.values.items() if key in names})
        for names in known
    ]
