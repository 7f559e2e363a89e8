"""The error function and its complement."""

from kernelctl.library.intrinsics import Value, copysign, muladd
from kernelctl.library.maths.arithmetic import (
    exact_product,
    polynomial,
    power_of_two,
    rational,
    sigmoid,
)
from kernelctl.library.maths.coefficients import (
    ERF_FAR,
    ERF_FAST,
    ERF_FAST_LIMIT,
    ERF_NEAR,
    ERFC,
    SQRT_PI,
)
from kernelctl.library.maths.exponentials import beyond_linear, exp_parts, reduce, scale
from kernelctl.library.maths.formats import Format

_ERF_IS_ONE = (4.0, 6.0)
_ERFC_IS_ZERO = (10.5, 28.0)


def erf(x: Value, form: Format) -> Value:
    if form.fast:
        return sigmoid(x, ERF_FAST, ERF_FAST_LIMIT)
    size = min(abs(x), _ERF_IS_ONE[form.row])
    z = size * size
    near = muladd(size, polynomial(z, ERF_NEAR[form.row]), size)
    factor, exponent = exp_parts(-z, form.bias, form)
    far = muladd(factor * power_of_two(exponent, form), -rational(size, ERF_FAR[form.row]), 1.0)
    return copysign(near if size < 1.0 else far, x)


def erfc(x: Value, form: Format) -> Value:
    size = min(abs(x), _ERFC_IS_ZERO[form.row])
    z, z_tail = exact_product(size, size, form)
    exponent, head, tail = reduce(-z, 2 * form.bias, form)
    factor = 1.0 + (head + beyond_linear(head, tail - z_tail, form))
    divisor = muladd(size, SQRT_PI - rational(size, ERFC[form.row]), 1.0)
    result = scale(factor / divisor, exponent, form)
    return 2.0 - result if x < 0.0 else result
