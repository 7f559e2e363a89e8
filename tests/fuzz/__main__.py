"""Long runs: python -m tests.fuzz --count 50000 --seed 1000"""

import argparse
import sys
import tomllib
from pathlib import Path

from tests.fuzz.campaign import try_case, try_seed
from tests.fuzz.cases import from_table
from tests.fuzz.generator import generate
from tests.fuzz.worker import Worker


def parse_options():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description="Fuzz the compiler.")
    parser.add_argument("--count", type=int, default=1000, help="how many kernels")
    parser.add_argument("--seed", type=int, default=0, help="the first kernel's; the rest count up")
    parser.add_argument("--shrink", type=int, default=300, help="edits to try on each failure")
    parser.add_argument("--stop-after", type=int, default=10, help="how many failures end the run")
    parser.add_argument("--calls", action="store_true", help="only kernels with functions")
    parser.add_argument("--show", action="store_true", help="print the kernels and run nothing")
    parser.add_argument("--replay", type=Path, help="run the cases in an earlier run's output")
    return parser.parse_args()


def main():
    options = parse_options()
    seeds = range(options.seed, options.seed + options.count)
    if options.show:
        print(*(generate(seed, options.calls).source for seed in seeds), sep="\n")
        return 0
    tried = failed = 0
    with Worker() as worker:
        reports = (try_seed(worker, seed, options.shrink, options.calls) for seed in seeds)
        if options.replay:
            tables = tomllib.loads(options.replay.read_text()).items()
            reports = (try_case(worker, name, from_table(x), options.shrink) for name, x in tables)
        for report in reports:
            tried += 1
            if report:
                failed += 1
                print(report, end="\n\n", flush=True)
            if failed >= options.stop_after:
                break
            if tried % 100 == 0:
                print(f"# {tried} kernels, {failed} failed", file=sys.stderr, flush=True)
        print("#", ", ".join(f"{key} {count}" for key, count in sorted(worker.tally.items())))
    print(f"# {tried} kernels in all, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
