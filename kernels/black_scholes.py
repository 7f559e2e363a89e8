import math

from kernelctl import dims, f32, kernel, prange

(n,) = dims("n")


def normal_cdf(x):
    return 0.5 * (1.0 + math.erf(x * 0.7071067812))


@kernel(
    fast_math=True,
    example={
        "n": 1 << 20,
        "spot": "uniform(10, 50)",
        "strike": "uniform(10, 50)",
        "years": "uniform(0.25, 2)",
        "rate": 0.02,
        "sigma": 0.3,
    },
)
def black_scholes(spot: f32[n], strike: f32[n], years: f32[n], rate: f32, sigma: f32, call: f32[n]):
    """The prices of European call options."""
    for i in prange(n):
        spread = sigma * math.sqrt(years[i])
        d1 = (math.log(spot[i] / strike[i]) + (rate + 0.5 * sigma * sigma) * years[i]) / spread
        discounted = strike[i] * math.exp(-rate * years[i])
        call[i] = spot[i] * normal_cdf(d1) - discounted * normal_cdf(d1 - spread)
