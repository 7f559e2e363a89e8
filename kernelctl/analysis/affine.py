"""Where the passes import the affine form from."""

from kernelctl.ir.affine import Affine

__all__ = ["Affine"]
