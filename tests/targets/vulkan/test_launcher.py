"""Running kernels: limits, missing features, transfers, and freeing."""

import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kernelctl
from kernelctl.targets import get_target
from kernelctl.targets.vulkan.adapters import library
from kernelctl.targets.vulkan.device import CUT_LOOP
from tests.support.language import assert_same, build, line_of, sample
from tests.support.vulkan import LAYER, lacking, reports_in, require_driver

SHIFT = """
def shift(x: u8[n], out: u8[n]):
    for i in prange(n):
        out[i] = x[i] + 1
"""
SWEEPS = """
def sweeps(u: i32[n], v: i32[n], iterations: int):
    for _ in range(iterations):
        for i in prange(n):
            v[i] = u[n - 1 - i] + 1
        u, v = v, u
"""


@pytest.fixture(autouse=True)
def device():
    require_driver()
    return get_target("vulkan").device()


def compiled(text, **settings):
    return build(text, **settings).compile(target="vulkan")


def in_new_process(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_an_array_past_the_binding_limit_and_the_staging_buffer():
    size = (1 << 27) + 1001  # lavapipe binds at most 2 ** 27 bytes
    x = np.resize(np.arange(251, dtype=np.uint8), size)
    ends = compiled("""
        def ends(x: u8[n]) -> i64:
            total = 0
            for i in prange(n // 1000 + 1):
                total += i64(x[n - 1 - 1000 * i])
                x[n - 1 - 1000 * i] = 255
            return total
        """)
    expected, total = x.copy(), x[::-1000].sum()
    expected[::-1000] = 255
    assert ends(x) == total
    assert np.array_equal(x, expected)


def test_an_array_past_the_largest_allocation_is_refused(device, monkeypatch):
    adapter = get_target("vulkan").adapter()._replace(largest_allocation=1 << 20)
    monkeypatch.setattr(device.buffers, "_adapter", adapter)
    x = np.zeros(300 << 20, np.uint8)
    with pytest.raises(kernelctl.KernelError, match="allows at most 1,048,576 bytes"):
        compiled(SHIFT)(x, x)


def test_a_missing_feature_is_named(device, monkeypatch):
    adapter = get_target("vulkan").adapter()
    profile = adapter.profile._replace(features=adapter.profile.features - {"shaderFloat64"})
    monkeypatch.setattr(device, "_adapter", adapter._replace(profile=profile))
    text = "def halve(x: {}[n]):\n    for i in prange(n):\n        x[i] *= 0.5"
    x = np.ones(3, np.float32)
    compiled(text.format("f32"))(x)
    assert x.tolist() == [0.5] * 3
    with pytest.raises(kernelctl.TargetUnavailable, match="needs shaderFloat64"):
        compiled(text.format("f64"))(np.ones(3))


def test_more_parameters_than_push_constants_hold():
    names = [f"x{number}" for number in range(20)]
    kernel = compiled(f"""
        def total({", ".join(f"{name}: i32[n]" for name in names)}, out: i32[n]):
            for iteration in range(1, 40):
                for i in prange(n):
                    out[i] += i32(iteration) * ({" + ".join(f"{name}[i]" for name in names)})
        """)
    arrays, out = [sample("i32", 100, seed=seed) for seed in range(20)], np.zeros(100, np.int32)
    kernel(*arrays, out)
    assert_same(out, sum(range(40)) * sum(arrays))


def test_data_stays_on_the_device_between_launches(device, monkeypatch):
    kernel, moved = compiled(SWEEPS), []
    for name in ("upload", "download"):
        copy = getattr(device, name)
        monkeypatch.setattr(device, name, lambda *x, f=copy: (moved.append(x[1].nbytes), f(*x)))
    u, v = np.arange(1000, dtype=np.int32), np.zeros(1000, np.int32)
    kernel(u, v, 2200)
    assert u.tolist() == list(range(2200, 3200))
    assert moved.count(u.nbytes) <= 4


def test_a_long_loop_is_right_or_a_fault():
    kernel = compiled("""
        def stir(out: u32[1], iterations: int):
            state = u32(1)
            for _ in range(iterations):
                state = state * 3 ^ out[0]
            out[0] = state
        """)
    for iterations in (100_000, 1000):  # the second shows that the device is still usable
        out = np.zeros(1, np.uint32)
        try:
            kernel(out, iterations)
        except kernelctl.KernelFault as fault:
            assert CUT_LOOP in fault.message and iterations > 65535
            assert get_target("vulkan").profile.lavapipe
        else:
            assert out[0] == pow(3, iterations, 1 << 32)


def test_a_fault_has_its_line_and_values_and_the_next_call_works():
    text = """
        def gather(x: f32[m], at: i64[n], out: f32[n]):
            for i in prange(n):
                out[i] = x[at[i]]
        """
    x, at, out = np.ones(5, np.float32), np.zeros(999, np.int64), np.zeros(999, np.float32)
    at[777] = 1 << 40
    with pytest.raises(kernelctl.KernelFault, match=f"{1 << 40}.* 5") as fault:
        compiled(text)(x, at, out)
    assert fault.value.line == line_of(build(text), "x[at[i]]")
    compiled(text)(x, at % 5, out)
    assert out.tolist() == [1] * 999


def test_buffers_and_pipelines_are_reused_and_then_freed(device):
    x = np.zeros(5000, np.uint8)
    gc.collect()
    before = len(device.pipelines)
    kernel = kernelctl.kernel(build(SHIFT).__wrapped__, name="fresh").compile(target="vulkan")
    kernel(x, x)
    counts = len(device.buffers), len(device.pipelines)
    for _ in range(20):
        kernel(x, x)
    assert (len(device.buffers), len(device.pipelines)) == counts
    assert x.tolist() == [21] * 5000
    del kernel
    gc.collect()
    assert len(device.pipelines) == before < counts[1]


def test_threads_share_the_device():
    kernel, arrays = compiled(SHIFT), [np.full(3000 + k, k, np.uint8) for k in range(40)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda x: kernel(x, x), arrays))
    assert [set(x.tolist()) for x in arrays] == [{k + 1} for k in range(40)]


_DOT = """
import numpy as np, kernelctl
dot, x = kernelctl.load("dot").compile(target="vulkan"), np.ones(9, np.float32)
print(dot(x, x), flush=True)
"""


def test_nothing_is_left_at_exit_and_a_forked_child_is_told():
    output = in_new_process(f"""{_DOT}
import os
if os.fork() == 0:
    try:
        dot(x, x)
    except kernelctl.TargetUnavailable as error:
        print(error.message, flush=True)
    os._exit(0)
os.wait()
""")
    assert output.splitlines() == ["9.0", "Vulkan cannot be used after a fork"]


def test_the_validation_layer_is_watching():
    if LAYER not in [x.layerName for x in library().vkEnumerateInstanceLayerProperties()]:
        lacking(f"the layer {LAYER} is not installed")
    assert os.environ["VK_INSTANCE_LAYERS"] == LAYER
    invalid, leak, *_ = reports_in(
        in_new_process(f"""{_DOT}
import contextlib, struct, vulkan
int64, shader = (struct.pack("<2I", 2 << 16 | 17, capability) for capability in (11, 1))
device, code = dot.target.device(), dot.module.code.replace(int64, shader, 1)
with contextlib.suppress(vulkan.VkError):
    request = vulkan.VkShaderModuleCreateInfo(codeSize=len(code), pCode=code)
    vulkan.vkCreateShaderModule(device._handle, request, None)
device.buffers._buffers.clear()
""")
    )
    assert "Int64" in invalid
    assert "has not been destroyed" in leak
