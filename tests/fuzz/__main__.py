"""Long runs: python -m tests.fuzz --count 50000 --seed 1000"""

import argparse
import sys

from tests.fuzz.campaign import try_seed
from tests.fuzz.generator import generate
from tests.fuzz.worker import Worker


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description="Fuzz the compiler.")
    parser.add_argument("--count", type=int, default=1000, help="how many kernels")
    parser.add_argument("--seed", type=int, default=0, help="the first kernel's; the rest count up")
    parser.add_argument("--shrink", type=float, default=60, help="seconds to shrink each failure")
    parser.add_argument("--stop-after", type=int, default=10, help="how many failures end the run")
    parser.add_argument("--show", action="store_true", help="print the kernels and run nothing")
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + options.count)
    if options.show:
        print(*(generate(seed).source for seed in seeds), sep="\n")
        return 0
    tried = failed = 0
    with Worker() as worker:
        for seed in seeds:
            tried += 1
            if report := try_seed(worker, seed, options.shrink):
                failed += 1
                print(report, end="\n\n", flush=True)
            if failed >= options.stop_after:
                break
            if tried % 100 == 0:
                print(f"{tried} kernels, {failed} failed", file=sys.stderr, flush=True)
    print(f"{tried} kernels from seed {options.seed}: {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
