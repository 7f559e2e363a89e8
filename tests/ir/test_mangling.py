import random
import shutil
import subprocess

import pytest

from kernelctl.ir.definition import Argument, KernelInfo
from kernelctl.ir.mangling import mangle
from kernelctl.ir.nodes import Variable
from kernelctl.ir.signature import ArrayType, ScalarType, Specialisation
from kernelctl.ir.types import F32, I64, SCALAR_TYPES


def symbol(name, *parameters):
    """Each parameter is an element type and an array's access, or None for a scalar."""
    arguments = tuple(
        Argument(
            f"a{number}",
            ArrayType(element, (None,)) if access else ScalarType(element),
            access or "read",
            Variable(f"a{number}", element),
        )
        for number, (element, access) in enumerate(parameters)
    )
    return mangle(KernelInfo(name, arguments, (), (), (), False, Specialisation()))


def test_names_are_those_that_a_cpp_compiler_gives():
    assert symbol("saxpy", (F32, None), (F32, "read"), (F32, "read_write")) == (
        "_Z5saxpyfPKfPf",
        "saxpy(float, float const*, float*)",
    )
    repeated = [(F32, "write"), (F32, "read"), (F32, "read"), (I64, None), (F32, "write")]
    assert symbol("f", *repeated).entrypoint == "_Z1fPfPKfS1_lS_"
    assert symbol("nothing") == ("_Z7nothingv", "nothing()")


@pytest.mark.skipif(not shutil.which("c++filt"), reason="needs binutils")
def test_cxxfilt_gives_our_demangled_name():
    names = ["größe", "核", "2d", "a b-c", "<lambda>", "_GLOBAL__N_1", "x" * 5000, 'q"\n$.', "St"]
    choose = random.Random(1).choice
    accesses = [None, "read", "write", "read_write", "unused"]
    symbols = [
        symbol(name, *((choose(SCALAR_TYPES), choose(accesses)) for _ in range(count)))
        for name in names
        for count in (0, 1, 7, 100, 1000)
    ]
    text = "\n".join(entrypoint for entrypoint, _ in symbols)
    done = subprocess.run(["c++filt"], input=text, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == [demangled for _, demangled in symbols]
    assert len({symbol(name).entrypoint for name in names}) == len(names)
