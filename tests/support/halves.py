"""`bfloat16`, where ml_dtypes is installed."""

import pytest

from kernelctl.ir.dtypes import is_stand_in
from kernelctl.ir.types import BF16

needs_ml_dtypes = pytest.mark.skipif(is_stand_in(BF16.dtype), reason="ml_dtypes is not installed")
