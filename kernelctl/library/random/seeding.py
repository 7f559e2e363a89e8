"""`seed`, and the generators that a kernel makes with `np.random.default_rng`."""

from kernelctl.language import i64, u32, u64
from kernelctl.library.primitives import (
    Value,
    address_in_c,
    at,
    call_c,
    np,
    refuse,
    require,
    set_at,
)

_POOL = 4
# A `bitgen_t`, then PCG64's pointer and buffer, and its state and increment, which are aligned.
_BLOCK_WORDS, _BUFFER, _STATE = 13, 5, 8


def seed(slot: Value, value: Value) -> Value:
    """The host seeds the global state in `slot`, so every seed means what it means there."""
    number = 0 if value is None else value
    if isinstance(number, np.integer | int):
        if slot == "numpy":
            require(0 <= number < 2**32, "Seed must be between 0 and 2**32 - 1")
        if slot == "python":
            word = u64(0) - u64(number) if number < 0 else u64(number)
        else:
            word = u64(u32(number))
        call_c(f"random:seed_{slot}", None, word, i64(value is not None))
    else:
        refuse(f"a seed must be an integer or None, not {value!r}", "seed it outside the kernel")


def _whole(x: Value) -> Value:
    if not isinstance(x, int | np.integer):
        hint = "make the generator outside the kernel, and pass it in"
        refuse(f"a seed must be None, an integer or a tuple of them, not {x!r}", hint)
    require(x >= 0, "expected non-negative integer")
    return u64(x)


def _entropy() -> Value:
    return call_c("random:entropy", u64), call_c("random:entropy", u64)


def _numbers(seed: Value) -> Value:
    if seed is None:
        return _entropy()
    return [_whole(x) for x in seed] if isinstance(seed, tuple) else (_whole(seed),)


def _hashed(value: Value, constant: Value, factor: Value) -> Value:
    """Gives the next constant too."""
    following = constant * u32(factor)
    value = (value ^ constant) * following
    return value ^ value >> 16, following


def _sequence(numbers: Value) -> Value:
    """The first four words of NumPy's SeedSequence, which is O'Neill's `seed_seq_fe`."""
    words, count = np.zeros(2 * len(numbers) + _POOL, u32), 0
    for number in numbers:
        set_at(words, count, u32(number))
        set_at(words, count + 1, u32(number >> 32))
        count += 2 if number >> 32 else 1
    constant = u32(0x43B0D7E5)
    for k in range(_POOL):
        value, constant = _hashed(at(words, k), constant, 0x931E8875)
        set_at(words, k, value)
    for k in range(_POOL * max(count, _POOL)):
        origin, target = k // _POOL, k % _POOL
        if origin != target:
            value, constant = _hashed(at(words, origin), constant, 0x931E8875)
            value = u32(0xCA01F9DD) * at(words, target) - u32(0x4973F715) * value
            set_at(words, target, value ^ value >> 16)
    result, constant = np.zeros(_POOL, u64), u32(0x8B51F9DD)
    for k in range(2 * _POOL):
        value, constant = _hashed(at(words, k % _POOL), constant, 0x58F38DED)
        set_at(result, k // 2, at(result, k // 2) | u64(value) << u64(k % 2 * 32))
    return result


def key_for(seed: Value) -> Value:
    return at(_sequence(_numbers(seed)), 0)


def pcg64(seed: Value) -> Value:
    """The memory of a PCG64 on which NumPy's own functions work, one step before its start."""
    words, block = _sequence(_numbers(seed)), np.zeros(_BLOCK_WORDS, u64)
    address = call_c("random:address", u64, block, block, i64(0))
    first = _STATE + int(address >> 3 & 1)
    set_at(block, 0, address + 8 * _BUFFER)
    set_at(block, 1, u64(address_in_c("random:&next_uint64")))
    set_at(block, 2, u64(address_in_c("random:&next_uint32")))
    set_at(block, 3, u64(address_in_c("random:&next_double")))
    set_at(block, 4, at(block, 1))
    set_at(block, _BUFFER, address + u64(8 * first))
    low, high = at(words, 3) << 1 | 1, at(words, 2) << 1 | at(words, 3) >> 63
    total = at(words, 1) + low
    set_at(block, first, total)
    set_at(block, first + 1, at(words, 0) + high + u64(total < low))
    set_at(block, first + 2, low)
    set_at(block, first + 3, high)
    return block
