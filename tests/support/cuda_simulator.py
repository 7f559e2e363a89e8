"""A simulated NVIDIA driver, so that the launcher and the emitter run where there is no GPU.

Use it as a pytest plugin, `-p tests.support.cuda_simulator`, or call `install`. The real bindings
call cuda_simulator.c, which runs the LLVM code that each PTX was made from, compiled for this CPU.
It knows nothing of streams that overlap, or of what a real driver makes of the PTX.
"""

import ctypes
import hashlib
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import llvmlite.binding as llvm

from kernelctl.targets.cuda import codegen

_SOURCE = Path(__file__).with_suffix(".c")
_KERNEL = re.compile(r"^define ptx_kernel void @\"?([\w$]+)\"?\((.*)\)", re.MULTILINE)
_PARAMETER = re.compile(r"(ptr addrspace\(1\)|\w+)[^,]* %parameter\d+")
_kept = []


class _Function(ctypes.Structure):
    _fields_ = (
        ("run", ctypes.c_void_p),
        ("count", ctypes.c_int64),
        ("sizes", ctypes.c_int64 * 1024),
    )


def pytest_configure(config):
    folder = tempfile.TemporaryDirectory(prefix="kernelctl-simulator-")
    config.add_cleanup(folder.cleanup)
    install(Path(folder.name))


def counter(name):
    """One of the counts in cuda_simulator.c, whose `value` may also be set."""
    return ctypes.c_int64.in_dll(ctypes.CDLL("libcuda.so.1"), name)


def install(folder):
    path = folder / "libcuda.so.1"
    if not path.exists():
        flags = ["-O1", "-w", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1,-Bsymbolic"]
        subprocess.run(["cc", *flags, _SOURCE, "-o", path, "-lm", "-lpthread", "-ldl"], check=True)
    library = ctypes.CDLL(str(path), ctypes.RTLD_GLOBAL)
    to_ptx, modules = codegen.to_ptx, {}

    def remembering(module, arch):
        text, ptx = str(module), to_ptx(module, arch)
        (folder / hashlib.sha256(ptx.encode()).hexdigest()).write_text(text)
        return ptx

    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p)
    def load_module(ptx):
        modules[len(modules) + 1] = _for_host(
            (folder / hashlib.sha256(ptx).hexdigest()).read_text()
        )
        return len(modules)

    @ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
    def find_function(module, name):
        return ctypes.addressof(modules[module][name.decode()])

    codegen.to_ptx = remembering
    for name, hook in (("load_module", load_module), ("find_function", find_function)):
        ctypes.c_void_p.in_dll(library, name).value = ctypes.cast(hook, ctypes.c_void_p).value
        _kept.append(hook)


@cache
def _host():
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_default_triple(), llvm.get_host_cpu_features().flatten()


def _for_host(text):
    """Each kernel of an NVPTX module, behind a function that takes its parameters as words."""
    kernels = {name: _PARAMETER.findall(listed) for name, listed in _KERNEL.findall(text)}
    text = re.sub(r"^target .*|ptx_kernel ", "", text, flags=re.MULTILINE)
    text = re.sub(r"@llvm\.(nvvm[\w.]+)", lambda match: "@" + match[1].replace(".", "_"), text)
    for name, types in kernels.items():
        text += f"\ndefine void @run{name}(ptr %words) {{\n"
        for position, type in enumerate(types):
            text += f"%at{position} = getelementptr i64, ptr %words, i32 {position}\n"
            text += f"%value{position} = load {type}, ptr %at{position}\n"
        listed = ", ".join(f"{type} %value{position}" for position, type in enumerate(types))
        text += f"call void @{name}({listed})\nret void\n}}\n"
    target, features = _host()
    machine = target.create_target_machine(features=features, opt=0, jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine)
    engine.finalize_object()
    _kept.append(engine)
    return {
        name: _Function(
            engine.get_function_address(f"run{name}"),
            len(types),
            tuple(4 if type in ("i32", "float") else 8 for type in types),
        )
        for name, types in kernels.items()
    }
