"""Pipes the bits of a prange's random streams into dieharder, which has to be installed.

    across    each iteration draws one word, so neighbours in the output are neighbouring iterations
    within    one iteration draws every word
    nested    the iterations of an inner prange draw four words each

One loop, under one key, gives 2^23 words, and the next takes a new key. Options after `--` go to
dieharder. The default is `-a`, every test, which takes hours. A weak result is tested further until
it passes or fails, and a failure exits 1.
"""

import argparse
import shutil
import subprocess
import sys
import threading
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np

from kernelctl import kernel, prange

WORDS = 1 << 23
VERDICTS = "PASSED", "WEAK", "FAILED"


def word(rng):
    return rng.integers(0, 2**64, dtype=np.uint64)


@kernel
def across(rng, out):
    for i in prange(len(out)):
        out[i] = word(rng)


@kernel
def within(rng, out):
    for _ in prange(1):
        for k in range(len(out)):
            out[k] = word(rng)


@kernel
def nested(rng, out):
    for i in prange(len(out) // 64):
        for j in prange(16):
            for k in range(4):
                out[64 * i + 4 * j + k] = word(rng)


ORDERS = {"across": across, "within": within, "nested": nested}


def feed(fill: Any, seed: int, pipe: Any) -> None:
    """Until dieharder has had enough."""
    rng, out = np.random.default_rng(seed), np.empty(WORDS, np.uint64)
    with suppress(BrokenPipeError), pipe:
        while True:
            fill(rng, out)
            pipe.write(out.data)


def battery(order: str, seed: int, options: list[str]) -> Counter[str]:
    """How many of dieharder's lines have each verdict."""
    command, pipe = ["dieharder", "-g", "200", "-Y", "1", "-k", "2", *options], subprocess.PIPE
    verdicts: Counter[str] = Counter()
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as process:
        feeder = threading.Thread(target=feed, args=(ORDERS[order], seed, process.stdin))
        feeder.start()
        for line in map(bytes.decode, process.stdout or ()):
            if (verdict := line.rpartition("|")[2].strip()) in VERDICTS:
                verdicts[verdict] += 1
                print(f"{order:8}{line.strip()}", flush=True)
        feeder.join()
    return verdicts


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("orders", nargs="*", metavar="ORDER", help=f"of {', '.join(ORDERS)}")
    parser.add_argument("--seed", type=int, default=0)
    end = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    options = parser.parse_args(sys.argv[1:end])
    if unknown := [name for name in options.orders if name not in ORDERS]:
        parser.error(f"unknown: {', '.join(unknown)}")
    if not shutil.which("dieharder"):
        parser.error("dieharder is not installed")
    has_failed = False
    for order in options.orders or ORDERS:
        verdicts = battery(order, options.seed, sys.argv[end + 1 :] or ["-a"])
        print(f"{order}: {', '.join(f'{verdicts[x]} {x.lower()}' for x in VERDICTS)}")
        has_failed |= bool(verdicts["FAILED"]) or not verdicts["PASSED"]
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
