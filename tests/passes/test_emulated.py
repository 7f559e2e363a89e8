"""The bundled kernels and the thread pool on aarch64, under an emulator."""

import os
import shutil
import subprocess

import numpy as np
import pytest

import kernelctl
from kernelctl.inputs import Request, plan_inputs
from kernelctl.runtime.loading import bundled_names
from tests.support.cli import invoke

COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"
pytestmark = pytest.mark.skipif(
    not (os.environ.get("CI") or (shutil.which(COMPILER) and shutil.which(EMULATOR))),
    reason=f"needs {COMPILER} and {EMULATOR}",
)

# Calls one kernel on blocks of bytes, each after its length, and writes them back.
DRIVER = """
#include <stdio.h>
#include <stdlib.h>
#include "kernels.h"

int main(int count, char **words) {
    kc_function kernels[] = {KERNELS};
    void *args[16];
    int64_t sizes[16];
    int given = 0;
    kc_fault fault;
    for (; fread(&sizes[given], 8, 1, stdin); given++) {
        args[given] = malloc(sizes[given]);
        if (!fread(args[given], sizes[given], 1, stdin)) return 2;
    }
    kc_set_threads(3);
    if (kernels[atoi(words[1])](args, &fault)) return 4;
    for (int k = 0; k < given; k++) fwrite(args[k], sizes[k], 1, stdout);
    return 0;
}
"""


def test_bundled_kernels_agree_with_this_machine(tmp_path):
    names = bundled_names()
    for kind, name in (("obj", "kernels.o"), ("header", "kernels.h")):
        options = "--target", "cpu:aarch64", "--emit", kind, "-o", tmp_path / name
        assert invoke("compile", *names, *options).code == 0
    table = ", ".join(f"kc_{name}_packed" for name in names)
    (tmp_path / "driver.c").write_text(DRIVER.replace("KERNELS", table))
    command = [COMPILER, "-static", "-pthread", "driver.c", "kernels.o", "-lm", "-o", "driver"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    for number, name in enumerate(names):
        kernel = kernelctl.load(name)
        is_flat = list(kernel.signature.dimensions) == ["n"] and name != "nbody"
        sizes = {"n": 100_003} if is_flat else {"m": 131, "n": 137, "k": 29}
        request = Request(
            {x: size for x, size in sizes.items() if x in kernel.signature.dimensions}
        )
        call = plan_inputs(kernel, request).build()
        compiled = kernel.compile(target="cpu")
        extents = [np.int64(call.sizes[x.name]) for x in compiled.definition.info.dimensions]
        blocks = [np.asarray(x).tobytes() for x in (*call.args, *extents, np.float32(0))]
        done = subprocess.run(
            [EMULATOR, tmp_path / "driver", str(number)],
            input=b"".join(np.int64(len(block)).tobytes() + block for block in blocks),
            capture_output=True,
            check=True,
            timeout=300,
        )
        result = np.float32(compiled(*call.args) or 0)
        offset = 0
        for expected in map(np.asarray, (*call.args, *extents, result)):
            actual = np.frombuffer(done.stdout, expected.dtype, expected.size, offset)
            limit = 1e-5 * np.abs(expected).max()
            np.testing.assert_allclose(actual, expected.ravel(), 1e-4, limit, err_msg=name)
            offset += expected.nbytes
