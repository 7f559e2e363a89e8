"""Times the first calls of two new kernels in a new process, for gpu.py to run with empty caches.

PyTorch has started CUDA before the clock starts. It prints the seconds taken to import the library
and define the kernels, and then those of each call, with whatever imports were left until then.
"""

import json
import sys
import time
from collections.abc import Callable

import torch

COUNT = 1 << 20
Kernel = Callable[[torch.Tensor, torch.Tensor], object]


def ours() -> list[Kernel]:
    from kernelctl import dims, f32, kernel, prange

    (n,) = dims("n")

    @kernel(fast_math=True)
    def saxpy(a: f32, x: f32[n], y: f32[n]):
        for i in prange(n):
            y[i] = a * x[i] + y[i]

    @kernel(fast_math=True)
    def square(x: f32[n], y: f32[n]):
        for i in prange(n):
            y[i] = x[i] * x[i]

    return [lambda x, y: saxpy(2.0, x, y), square]


def triton_kernels() -> list[Kernel]:
    global tl  # Triton looks a kernel's names up among its globals
    import triton
    import triton.language as tl

    @triton.jit
    def saxpy(a, x, y, n, block: tl.constexpr):
        i = tl.program_id(0) * block + tl.arange(0, block)
        tl.store(y + i, a * tl.load(x + i, i < n) + tl.load(y + i, i < n), i < n)

    @triton.jit
    def square(x, y, n, block: tl.constexpr):
        i = tl.program_id(0) * block + tl.arange(0, block)
        value = tl.load(x + i, i < n)
        tl.store(y + i, value * value, i < n)

    grid = (COUNT // 1024,)
    return [
        lambda x, y: saxpy[grid](2.0, x, y, COUNT, 1024),
        lambda x, y: square[grid](x, y, COUNT, 1024),
    ]


def main() -> None:
    x, y = torch.rand(2, COUNT, device="cuda")
    torch.cuda.synchronize()
    start = time.perf_counter()
    kernels = {"kernelctl": ours, "Triton": triton_kernels}[sys.argv[1]]()
    seconds = [time.perf_counter() - start]
    for kernel, expected in zip(kernels, (2 * x + y, x * x), strict=True):
        torch.cuda.synchronize()
        start = time.perf_counter()
        kernel(x, y)
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
        torch.testing.assert_close(y, expected)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main()
