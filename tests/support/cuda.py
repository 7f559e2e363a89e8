"""Shared by the CUDA tests: NVIDIA's assembler, and arrays on the device with no library."""

import ctypes
import os
import shutil
import subprocess
import sysconfig
import tempfile
import weakref
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import kernelctl
from kernelctl.targets import get_target
from kernelctl.targets.cuda import dlpack

ARCHITECTURES = ("sm_80", "sm_90")


@cache
def find_ptxas():
    """From a toolkit, or from the package nvidia-cuda-nvcc."""
    packaged = Path(sysconfig.get_path("platlib")).glob("nvidia/*/bin/ptxas")
    return shutil.which("ptxas") or next(packaged, None)


def assemble(ptx, arch, *flags):
    """What ptxas says of code that it accepts."""
    if find_ptxas() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("install nvidia-cuda-nvcc for ptxas")
    with tempfile.NamedTemporaryFile(suffix=".ptx") as source:
        source.write(ptx)
        source.flush()
        command = [find_ptxas(), f"-arch={arch}", "-Werror", *flags, source.name, "-o", os.devnull]
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def with_scalars(folder, count):
    """A kernel that adds `count` scalar arguments to each element of `y`."""
    names = [f"a{position}" for position in range(count)]
    sums = [" + ".join(names[at : at + 50]) for at in range(0, count, 50)]
    lines = ["body = '''", "for i in prange(n):", *(f"    y[i] = y[i] + {x}" for x in sums), "'''"]
    lines += ["[args]", 'y = "f64[n]"', *(f'{name} = "f64"' for name in names)]
    (folder / "many.toml").write_text("\n".join(lines))
    return kernelctl.load(folder / "many.toml")


def require_gpu():
    if reason := get_target("cuda").unavailable():
        pytest.skip(reason)


class OnDevice:
    """A copy of `array` in device memory, or the part of that copy that `view` picks."""

    def __init__(self, array, view=lambda whole: whole, block=None):
        self.whole = np.array(array)
        self.block = block or _Block(self.whole)
        part = view(self.whole)
        address = self.block.address + part.ctypes.data - self.whole.ctypes.data
        self.described = {**part.__array_interface__, "data": (address, False)}

    def read(self):
        """The whole array, as it now is."""
        device = get_target("cuda").device()
        with device.session([]):
            device.download(self.block.address, self.whole.reshape(-1).view(np.uint8))
        return self.whole.copy()


class _Block:
    def __init__(self, array):
        device = get_target("cuda").device()
        with device.session([]):
            self.address = device.allocate(max(array.nbytes, 16))
            device.upload(self.address, array.reshape(-1).view(np.uint8))
        weakref.finalize(self, device.free, self.address)


class WithInterface(OnDevice):
    stream = None
    read_only = False

    @property
    def __cuda_array_interface__(self):
        data = self.described["data"][0], self.read_only
        return {**self.described, "version": 3, "data": data, "stream": self.stream}


_VERSIONED = b"dltensor_versioned"
_new_capsule = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p
)(("PyCapsule_New", ctypes.pythonapi))


class WithDlpack(OnDevice):
    exported = ()
    asked_for = None

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream, max_version):
        """NumPy's tensor for this address, said to be on a GPU. NumPy 2.0 has no versioned form."""
        self.asked_for = stream
        stand_in = np.asarray(SimpleNamespace(__array_interface__=self.described))
        plain = stand_in.__dlpack__()
        tensor = dlpack._Tensor.from_address(dlpack._pointer(plain, b"dltensor"))
        versioned = dlpack._Versioned(*max_version, tensor=tensor)
        versioned.tensor.device_type = 2
        self.exported += ((plain, versioned),)
        return _new_capsule(ctypes.addressof(versioned), _VERSIONED, None)
