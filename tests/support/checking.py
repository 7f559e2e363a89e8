"""Checks small kernels, with wrong results planted in what the compiled code gives."""

import itertools

from kernelctl import load
from kernelctl.checking.comparison import Tolerance
from kernelctl.checking.plan import check_reference
from kernelctl.inputs import Request, plan_inputs
from kernelctl.runtime.variant import Variant

_NUMBERS = itertools.count()


def kernel_file(folder, body, arguments, rest=""):
    """`arguments` reads "x: f32[n]; k: int". The body starts on line 2."""
    pairs = (item.split(": ") for item in arguments.split("; "))
    table = "".join(f'{name} = "{declared}"\n' for name, declared in pairs)
    path = folder / f"k{next(_NUMBERS)}.toml"
    path.write_text(f"body = '''\n{body}\n'''\n[args]\n{table}{rest}\n")
    return path


def plan_of(subject, **values):
    return plan_inputs(load(subject), Request(values))


def verdict_on(subject, **values):
    return check_reference(plan_of(subject, **values), Tolerance())


def plant(monkeypatch, spoil):
    """`spoil(values, sizes)` changes the arguments after each launch of compiled code."""
    launch = Variant.launch

    def spoilt(self, call):
        result = launch(self, call)
        spoil(call.values, call.sizes)
        return result

    monkeypatch.setattr(Variant, "launch", spoilt)
