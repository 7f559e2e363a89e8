"""One process of compile_time.py: times a cache miss of each kernel whose path it reads.

It uses only the documented API, so it runs under any version of kernelctl.
"""

import sys
import time

import llvmlite.binding  # noqa: F401 (any compiler of this kind needs these two)
import numpy  # noqa: F401


def main() -> None:
    clock = getattr(time, sys.argv[1])
    for number, line in enumerate(sys.stdin):
        start = clock()
        import kernelctl  # so the first time includes the compiler's imports

        kernel = kernelctl.load(line.strip()).with_settings(name=f"kernel_{number}")
        kernel.compile(target="cpu").function_pointer()
        print(clock() - start, flush=True)


if __name__ == "__main__":
    main()
