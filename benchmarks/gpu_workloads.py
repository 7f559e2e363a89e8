"""The bundled kernels at sizes that fill a large GPU, with their peers there."""

import ctypes
import subprocess
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import harness
import torch
from torch.nn import functional

ELEMENTS = 1 << 27
VARIANTS = 3  # of each function in peers.cu

_SOURCE = Path(__file__).parent / "gpu_peers" / "peers.cu"

Calls = dict[str, Callable[[], Any]]


class Workload(NamedTuple):
    """`peers` takes the kernel's arguments. A peer writes into them or returns its output."""

    size: str
    arguments: Callable[[], list[Any]]
    peers: Callable[..., Calls]
    wanted: float = 0.9  # our speed over the fastest peer's


def uniform(*shape: int, low: float = 0.0, high: float = 1.0) -> torch.Tensor:
    return torch.empty(shape, device="cuda").uniform_(low, high)


def normal(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda")


def integers(high: int, *shape: int, dtype: torch.dtype = torch.int32) -> torch.Tensor:
    return torch.randint(high, shape, device="cuda", dtype=dtype)


@cache
def library() -> ctypes.CDLL:
    arch = "sm_{}{}".format(*torch.cuda.get_device_capability())
    path = harness.BUILD / f"gpu_peers.{arch}.so"
    if not path.exists() or path.stat().st_mtime < _SOURCE.stat().st_mtime:
        path.parent.mkdir(exist_ok=True)
        flags = ["-O3", "--use_fast_math", f"-arch={arch}", "-shared", "-Xcompiler", "-fPIC"]
        subprocess.run(["nvcc", *flags, "-o", path, _SOURCE], check=True)
    return ctypes.CDLL(str(path))


def cuda_c(name: str, *arguments: Any) -> Calls:
    def convert(value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return ctypes.c_void_p(value.data_ptr())
        return ctypes.c_float(value) if isinstance(value, float) else value

    function = getattr(library(), name)
    function.restype = None
    return {
        f"CUDA C {variant + 1}": partial(function, variant, *map(convert, arguments))
        for variant in range(VARIANTS)
    }


def sparse(rows: int, per_row: int = 16) -> list[Any]:
    starts = torch.arange(rows + 1, device="cuda", dtype=torch.int32) * per_row
    stored = rows * per_row
    return [starts, integers(rows, stored), uniform(stored), uniform(rows), uniform(rows)]


def options() -> list[Any]:
    prices = [uniform(ELEMENTS, low=10, high=50) for _ in range(2)]
    return [*prices, uniform(ELEMENTS, low=0.25, high=2), 0.02, 0.3, uniform(ELEMENTS)]


def cublas(a: torch.Tensor, b: torch.Tensor, c: torch.Tensor) -> Calls:
    torch.set_float32_matmul_precision("highest")  # so no TF32
    return {"cuBLAS": lambda: torch.mm(a, b, out=c)}


_ROWS = ELEMENTS // 1024, 1024
_GRID = 16384, 8192

# Outputs start as random numbers, so that an element that is not written shows.
WORKLOADS = {
    "saxpy": Workload(
        "2^27",
        lambda: [2.0, uniform(ELEMENTS), uniform(ELEMENTS)],
        lambda a, x, y: {"PyTorch": lambda: y.add_(x, alpha=a)},
        0.95,
    ),
    "dot": Workload(
        "2^27",
        lambda: [uniform(ELEMENTS), uniform(ELEMENTS)],
        lambda x, y: {"PyTorch": lambda: torch.dot(x, y).item()},  # both give a number to Python
        0.95,
    ),
    "gelu": Workload(
        "2^27",
        lambda: [normal(ELEMENTS), uniform(ELEMENTS)],
        lambda x, out: {"PyTorch": lambda: functional.gelu(x, approximate="tanh")},
        0.95,
    ),
    "softmax": Workload(
        "131,072 x 1,024",
        lambda: [normal(*_ROWS), uniform(*_ROWS)],
        lambda x, out: {"PyTorch": lambda: torch.softmax(x, 1)},
        0.95,
    ),
    "layernorm": Workload(
        "131,072 x 1,024",
        lambda: [normal(*_ROWS), uniform(1024), uniform(1024), uniform(*_ROWS)],
        lambda x, gain, bias, out: {
            "PyTorch": lambda: functional.layer_norm(x, gain.shape, gain, bias)
        },
        1.05,
    ),
    "transpose": Workload(
        "8,192 x 8,192",
        lambda: [uniform(8192, 8192), uniform(8192, 8192)],
        lambda x, out: {"PyTorch": lambda: out.copy_(x.T)},
        2.4,
    ),
    "matmul": Workload("4,096", lambda: [uniform(4096, 4096) for _ in range(3)], cublas, 0.7),
    "black_scholes": Workload("2^27", options, lambda *a: cuda_c("black_scholes", *a, ELEMENTS)),
    "histogram": Workload(
        "2^29",
        lambda: [integers(256, 4 * ELEMENTS, dtype=torch.uint8), integers(100, 256)],
        lambda x, counts: cuda_c("histogram", x, counts, len(x)),
    ),
    "spmv": Workload(
        "2^22 rows of 16", partial(sparse, 1 << 22), lambda *a: cuda_c("spmv", *a, len(a[-1]))
    ),
    "jacobi": Workload(
        "16,384 x 8,192",
        lambda: [uniform(*_GRID), uniform(*_GRID)],
        lambda u, out: cuda_c("jacobi", u, out, *u.shape),
    ),
    "blur": Workload(
        "16,384 x 8,192",
        lambda: [uniform(*_GRID), uniform(*(extent - 2 for extent in _GRID))],
        lambda image, out: cuda_c("blur", image, out, *image.shape),
    ),
    "mandelbrot": Workload(
        "8,192 x 8,192",
        lambda: [256, integers(1000, 8192, 8192)],
        lambda limit, steps: cuda_c("mandelbrot", limit, steps, *steps.shape),
    ),
    "nbody": Workload(
        "2^18",
        lambda: [uniform(3, 1 << 18), uniform(1 << 18), uniform(3, 1 << 18)],
        lambda position, mass, out: cuda_c("nbody", position, mass, out, len(mass)),
    ),
}
