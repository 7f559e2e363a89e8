"""Fourier transforms."""

from typing import Any

import numpy as np

LEAST = dict.fromkeys(["fft", "fft, power of two", "fft, prime", "fft, c64", "rfft", "irfft"], 0.5)


def _fft(a):
    return np.fft.fft(a)


def _prime_below(limit: int) -> int:
    return next(n for n in range(limit, 1, -1) if all(n % k for k in range(2, int(n**0.5) + 1)))


def cases(size: int) -> dict[str, tuple[Any, ...]]:
    x, y = np.random.default_rng(0).normal(0, size**-0.5, (2, 2 * size))
    z, side = x + 1j * y, int(size**0.5)
    return {
        "fft": (_fft, z[:size]),
        "fft, power of two": (_fft, z[: 1 << size.bit_length()]),
        "fft, prime": (_fft, z[: _prime_below(size)]),
        "fft, c64": (_fft, z[:size].astype(np.complex64)),
        "fft, rows of 64": (_fft, z[: size // 64 * 64].reshape(-1, 64)),
        "fft, rows of 1024": (_fft, z[: size // 1024 * 1024].reshape(-1, 1024)),
        "fft2": (lambda a: np.fft.fft2(a), z[: side * side].reshape(side, side)),
        "rfft": (lambda a: np.fft.rfft(a), x[:size]),
        "rfft, rows of 1024": (
            lambda a: np.fft.rfft(a),
            x[: size // 1024 * 1024].reshape(-1, 1024),
        ),
        "irfft": (lambda a: np.fft.irfft(a), z[: size // 2 + 1]),
        "fftshift": (lambda a: np.fft.fftshift(a), z[: side * side].reshape(side, side)),
    }
