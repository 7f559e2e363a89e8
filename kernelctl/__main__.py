"""`python -m kernelctl`."""

import sys

from kernelctl.cli import main

if __name__ == "__main__":
    sys.exit(main())
