"""Builds the C and ISPC peers and binds them to a workload's arguments.

Needs gcc with OpenMP, and ISPC (conda-forge's `ispc`) on PATH. Scalars must be NumPy scalars.
"""

import ctypes
import subprocess
from functools import partial
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent
GCC = ["gcc", "-O3", "-march=native", "-ffast-math", "-fopenmp", "-fPIC", "-c"]
# Linking with -ffast-math would make the whole process flush subnormals to zero.
LINK = ["gcc", "-shared", "-fopenmp"]
ISPC = ["ispc", "-O3", "--pic", "--woff", "--opt=fast-math", "--opt=disable-assertions"]


def build(folder):
    """Compile every peer into `folder`, and return the libraries by label."""
    run = partial(subprocess.run, check=True, cwd=folder)
    run([*GCC, HERE / "peers.c"])
    run([*LINK, "peers.o", "-o", "gcc.so", "-lmvec", "-lm"])
    labels = ["gcc"]
    for lanes in (8, 16):
        target = f"--target=avx2-i32x{lanes}"
        run([*ISPC, target, HERE / "peers.ispc", "-o", "lanes.o", "-h", "peers_ispc.h"])
        run([*GCC, "-I.", HERE / "ispc_threads.c"])
        run([*LINK, "ispc_threads.o", "lanes.o", "-o", f"ispc-x{lanes}.so"])
        labels.append(f"ispc-x{lanes}")
    return {label: ctypes.CDLL(str(Path(folder, f"{label}.so").resolve())) for label in labels}


def as_c_value(value):
    """An array's address, or a number in the C type of its dtype."""
    if isinstance(value, np.ndarray):
        return ctypes.c_void_p(value.ctypes.data)
    return np.ctypeslib.as_ctypes_type(np.asarray(value).dtype)(value)


def bind(libraries, name, args):
    """The peers that have this workload, by label, each a call with nothing left to convert."""
    words = []
    for value in args:
        words += map(as_c_value, (value, *np.shape(value)))
    calls = {}
    for label, library in libraries.items():
        if function := getattr(library, name, None):
            function.restype = ctypes.c_float if name == "dot" else None
            calls[label] = partial(function, *words)
    if name == "matmul":
        a, b, c = args
        calls["openblas"] = partial(np.matmul, a, b, out=c)
    return calls
