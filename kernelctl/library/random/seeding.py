"""`seed`, and the generators that a kernel makes: `default_rng`, `RandomState` and `Random`."""

from kernelctl.boundary.generators import SPARE_OFFSET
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
_TWISTER_WORDS = 624
_TWISTER = SPARE_OFFSET // 8 + 2  # its state follows a RandomState's spare normal number


def _seed_word(slot: Value, value: Value) -> Value:
    number = 0 if value is None else value
    if isinstance(number, np.integer | int):
        if slot == "numpy":
            require(0 <= number < 2**32, "Seed must be between 0 and 2**32 - 1")
        if slot == "python":
            return u64(0) - u64(number) if number < 0 else u64(number)
        return u64(u32(number))
    return refuse(f"a seed must be an integer or None, not {value!r}", "seed it outside the kernel")


def seed(slot: Value, value: Value) -> Value:
    """The host seeds the global state in `slot`, so every seed means what it means there."""
    call_c(f"random:seed_{slot}", None, _seed_word(slot, value), i64(value is not None))


def _twister_seed(family: Value, seed: Value) -> Value:
    return _seed_word("python" if family == "python" else "numpy", seed)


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


def key_for(family: Value, seed: Value) -> Value:
    number = seed if family == "modern" or seed is None else _twister_seed(family, seed)
    return at(_sequence(_numbers(number)), 0)


def _set_bitgen(block: Value, name: Value, state: Value) -> Value:
    """Start a block with the `bitgen_t` whose state is its word `state`. Gives its address."""
    address = call_c("random:address", u64, block, block, i64(0))
    set_at(block, 0, address + 8 * state)
    for k, function in enumerate(("uint64", "uint32", "double", "uint64")):
        set_at(block, k + 1, u64(address_in_c(f"random:&{name}.next_{function}")))
    return address


def pcg64(seed: Value) -> Value:
    """The memory of a PCG64 on which NumPy's own functions work, one step before its start."""
    words, block = _sequence(_numbers(seed)), np.zeros(_BLOCK_WORDS, u64)
    address = _set_bitgen(block, "PCG64", _BUFFER)
    first = _STATE + int(address >> 3 & 1)
    set_at(block, _BUFFER, address + u64(8 * first))
    low, high = at(words, 3) << 1 | 1, at(words, 2) << 1 | at(words, 3) >> 63
    total = at(words, 1) + low
    set_at(block, first, total)
    set_at(block, first + 1, at(words, 0) + high + u64(total < low))
    set_at(block, first + 2, low)
    set_at(block, first + 3, high)
    return block


def _spread(word: Value, factor: Value) -> Value:
    return (word ^ word >> 30) * u32(factor)


def _twister_key(first: Value) -> Value:
    key, word = np.empty(_TWISTER_WORDS, u32), u32(first)
    for k in range(_TWISTER_WORDS):
        set_at(key, k, word)
        word = _spread(word, 1812433253) + u32(k + 1)
    return key


def _mixed_key(number: Value) -> Value:
    """Matsumoto and Nishimura's `init_by_array`, of the number's one or two halves."""
    key, i = _twister_key(19650218), 1
    for step in range(2 * _TWISTER_WORDS - 1):
        if step < _TWISTER_WORDS:
            j = step & 1 if number >> 32 else 0
            factor, addend = 1664525, u32(number >> u64(32 * j)) + u32(j)
        else:
            factor, addend = 1566083941, u32(0) - u32(i)
        set_at(key, i, (at(key, i) ^ _spread(at(key, i - 1), factor)) + addend)
        i += 1
        if i == _TWISTER_WORDS:
            set_at(key, 0, at(key, i - 1))
            i = 1
    set_at(key, 0, u32(1 << 31))
    return key


def twister(family: Value, seed: Value) -> Value:
    """The memory of a RandomState, or of a `random.Random`, which is the same Mersenne Twister."""
    number = call_c("random:entropy", u64) if seed is None else _twister_seed(family, seed)
    key = _mixed_key(number) if family == "python" or seed is None else _twister_key(number)
    pairs = _TWISTER_WORDS // 2
    block = np.zeros(_TWISTER + pairs + 1, u64)
    _set_bitgen(block, "MT19937", _TWISTER)
    for k in range(pairs):
        set_at(block, _TWISTER + k, u64(at(key, 2 * k)) | u64(at(key, 2 * k + 1)) << 32)
    set_at(block, _TWISTER + pairs, u64(_TWISTER_WORDS))  # the position: all are used
    return block
