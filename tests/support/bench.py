"""Small kernels to time, and a simulated machine on which times are whatever a test says."""

import os
import random
import subprocess
from pathlib import Path

from kernelctl.bench.timing import Clock, Sampler
from tests.support.cli import invoke

SCALE = """
body = '''
for i in prange(n):
    {statement}
'''
[args]
x = "f32[n]"
out = "{out}"
[example]
n = 64
"""


def write_kernel(path, statement="out[i] = 2 * x[i]", out="f32[n]"):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(SCALE.format(statement=statement, out=out))
    return path


def bench(*words):
    return invoke("bench", "--budget", "0.002", "--limits", "none", *words)


def git(*words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    environment = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
    subprocess.run(["git", *identity, *words], check=True, capture_output=True, env=environment)


def commit():
    git("init")
    git("add", ".")
    git("commit", "-m", "Add kernels")


def files():
    paths = (path for path in Path().rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


class SimulatedClock(Clock):
    """`slowdown(now)` is how much slower than its best the machine runs at that moment."""

    def __init__(self, slowdown=lambda now: 1.0):
        self.time = 0
        self.slowdown = slowdown
        self.pauses = 0

    def now(self):
        return self.time

    def await_idle(self):
        self.pauses += 1

    def sampler(self, nanoseconds, overhead=30, **keywords):
        def run(repeats):
            taken = overhead + round(repeats * nanoseconds * self.slowdown(self.time))
            self.time += taken
            return taken

        return Sampler(run, clock=self, **keywords)


def shared_runner(seed):
    """Jitter, an interruption in one sample of five, and moods that last tens of milliseconds."""
    generator = random.Random(seed)
    moods = [generator.choice([1.0, 1.0, 1.25, 2.0]) for _ in range(997)]

    def slowdown(now):
        interruption = generator.uniform(1, 8) if generator.random() < 0.2 else 1
        return moods[now // 30_000_000 % 997] * generator.lognormvariate(0, 0.08) * interruption

    return slowdown
