"""`function_pointer()` called as docs/c-interface.md lays it out, and the other records."""

import ctypes
import gc
from ctypes import CFUNCTYPE, POINTER, Structure, byref, c_float, c_int32, c_int64, c_void_p

import numpy as np
import pytest

import kernelctl as kc
from kernelctl import dims, f32, f64, i32, kernel, prange
from tests.support.processes import threads

m, n = dims("m", "n")


class Fault(Structure):
    _fields_ = (("code", c_int32), ("site", c_int32), ("values", c_int64 * 4))


class Vector(Structure):
    _fields_ = (("data", c_void_p), ("owner", c_void_p), ("length", c_int64), ("stride", c_int64))


def call(compiled, *arguments):
    function = CFUNCTYPE(c_int32, c_void_p, POINTER(Fault))(compiled.function_pointer())
    addresses = [
        x.ctypes.data if isinstance(x, np.ndarray) else ctypes.addressof(x) for x in arguments
    ]
    fault = Fault(code=99)
    assert function((c_void_p * len(addresses))(*addresses), byref(fault)) == fault.code
    return fault


@kernel
def gather(scale: f32, table: f32[m], index: i32[n], out: f32[n]):
    """Look up and scale."""
    total = 0
    for i in prange(n):
        out[i] = scale * table[index[i]]
        total += index[i]
    return total


def test_arguments_then_dimensions_then_results():
    compiled = gather.with_settings().compile()
    gc.collect()
    table, index = np.arange(5, dtype=np.float32), np.arange(200_000, dtype=np.int32) % 5
    out, total = np.zeros(len(index), np.float32), c_int32()
    arguments = c_float(2), table, index, out, c_int64(5), c_int64(len(index)), total
    with threads(3):
        assert call(compiled, *arguments).code == 0
    assert np.array_equal(out, 2 * table[index]) and total.value == index.sum()
    index[-1] = 9
    fault = call(compiled, *arguments)
    message = compiled.debug_info.sites[fault.site].message.format(*fault.values)
    assert fault.code == 1 and all(word in message for word in ("table", "9", "5"))


def test_strides_follow_the_dimensions_and_an_array_result_is_the_callers():
    @kernel
    def doubled(x: f64[n]):
        out = np.empty(n)
        for i in range(n):
            out[i] = 2 * x[i]
        return out

    x, result = np.arange(6.0)[::-2], Vector()
    assert call(doubled.compile(x), x, c_int64(3), c_int64(-16), result).code == 0
    assert (result.length, result.stride) == (3, 8)
    assert list((ctypes.c_double * 3).from_address(result.data)) == [10, 6, 2]
    ctypes.CDLL(None).free(c_void_p(result.owner))


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_fault_from_any_thread_has_its_own_values(count):
    table, index = np.ones(5, np.float32), np.zeros(500_000, np.int32)
    out = np.zeros(len(index), np.float32)
    with threads(count):
        for position in np.linspace(0, len(index) - 1, 11, dtype=int):
            index[position] = bad = 1000 + position
            with pytest.raises(kc.KernelFault, match=rf"\b{bad}\b.*table.*\b5\b") as caught:
                gather(1, table, index, out)
            assert caught.value.file == __file__
            assert "table[index[i]]" in gather.compile().debug_info.source_line(
                __file__, caught.value.line
            )
            index[position] = 0
            assert gather(1, table, index, out) == 0 and out.all()
        with pytest.raises(kc.KernelFault, match=r"\b7\b.*table.*\b5\b"):
            gather(1, table, index + 7, out)


def test_the_record_types():
    compiled = gather.compile(target="cpu")
    records = {
        kc.CompiledKernel: compiled,
        kc.KernelId: compiled.id,
        kc.KernelDefinition: compiled.definition,
        kc.KernelMetadata: compiled.metadata,
        kc.KernelPerformance: compiled.performance,
        kc.DebugInformation: compiled.debug_info,
        kc.CacheEntry: compiled.entry,
    }
    assert all(isinstance(value, kind) for kind, value in records.items())
    assert compiled.module.code.startswith(b"\x7fELF")
    assert compiled.definition.settings == compiled.metadata.settings == gather.settings
    assert [x.name for x in compiled.definition.info.dimensions] == ["m", "n"]
    assert compiled.metadata.demangled_name == "gather(float, float const*, int const*, float*)"
    assert compiled.metadata.resources["code_bytes"] > 0
    assert {"frontend", "passes", "codegen"} <= set(compiled.performance.compile_seconds)
    for error in (kc.CompileError, kc.ArgumentError, kc.KernelFault, kc.TargetUnavailable):
        assert issubclass(error, kc.KernelError)
