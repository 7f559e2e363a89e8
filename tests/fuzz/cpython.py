"""Kernels against untouched CPython and NumPy: python -m tests.fuzz.cpython --count 20000

Each gives Python's value, faults or is refused. The only exceptions are float precision, and NaN
or infinity where Python raises. A fault that Python has no reason for is a failure too.
With --feature, whole programs come from a generator in features/, and must do just as Python does.
"""

import __future__

import argparse
import copy
import random
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from contextlib import contextmanager
from types import ModuleType

import numpy as np

from kernelctl import CompileError, KernelFault, kernel
from kernelctl.runtime.options import configured
from tests.fuzz import cases, features, generator, plain_python
from tests.fuzz.expressions import dtype_of
from tests.fuzz.inputs import make_arguments, random_values
from tests.fuzz.observing import TooLarge, observe
from tests.fuzz.shrinking import edited_sources, expression_edits, statement_edits
from tests.support.agreement import compare

_RUNS = 8  # sets of inputs for each kernel
_TYPED_EVERY = 10  # one kernel in so many comes from the main generator
# What Python raises where a kernel has NaN or infinity.
_FLOAT_ERRORS = ("float division", "float floor", "float modulo", "float divmod", "math domain")
_FLOAT_ERRORS += ("out of range'", "math range", "0.0 cannot be raised", "expected a ")
# The language's own faults, where NumPy goes on or Python's result is not a 64-bit integer.
_OWN_FAULTS = ("integer division by zero", "negative integer power", "cannot convert")
_OWN_FAULTS += ("beside floats", "with floats", "is too long", "outgrow", "does not fit u64")


@contextmanager
def defined(text):
    """The namespace of a module with this text, whose file lasts while the block runs."""
    with tempfile.NamedTemporaryFile("w", suffix=".py") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        print(text, file=file, flush=True)
        module = sys.modules["fuzzed"] = ModuleType("fuzzed")  # where `dataclass` looks for it
        namespace, module.__file__ = vars(module), file.name
        exec(compile(text, file.name, "exec"), namespace)
        with np.errstate(all="ignore"), configured(use_cache=False):
            yield namespace


def plain_inputs(seed, types):
    """Arguments for a kernel of plain_python.py, and no dimensions."""
    rng = np.random.default_rng(seed)
    pools = [plain_python.SMALL] * 4 + [plain_python.LARGE] * 2 + [plain_python.HUGE]
    for run in range(_RUNS):
        length, fill = rng.choice([1, 2, 3, 5, 19, 70]), "small" if run < _RUNS // 3 else "any"
        arguments = {}
        for name, type in zip(("x", "y", "out"), types, strict=True):
            dtype = dtype_of(type)
            is_whole = dtype.kind == "f" and run < _RUNS - 1
            arguments[name] = random_values(rng, dtype, (length,), "small" if is_whole else fill)
        for name in "ab":
            pool = pools[rng.integers(len(pools) if fill == "any" else 1)]
            arguments[name] = pool[rng.integers(len(pool))]
        yield arguments | {"h": float(rng.choice([0.5, -2.25, 300.0]))}, {}


def typed_inputs(case):
    for inputs in case.inputs:
        yield make_arguments(case, inputs._replace(overlap=()))[0], cases.sizes_of(inputs)


def outcome(function, arguments, errors):
    """The exception, or the results followed by the arrays."""
    arguments = copy.deepcopy(arguments)
    try:
        result = function(**arguments)
    except errors as error:
        return error
    results = result if type(result) is tuple else () if result is None else (result,)
    return [*results, *(x for x in arguments.values() if isinstance(x, np.ndarray))]


def same(ours, theirs):
    if np.shape(ours) != np.shape(theirs):
        return False
    pairs = zip(*(np.ravel(np.asarray(x, object)).tolist() for x in (ours, theirs)), strict=True)
    numbers = ([x.item() if isinstance(x, np.generic) else x for x in pair] for pair in pairs)
    return all(x == y or (x != x and y != y) for x, y in numbers)


def judge(ours, theirs, seen, must_run=False):
    """A verdict. One in capitals is a failure."""
    if isinstance(ours, Exception):
        if isinstance(theirs, Exception):
            return "both raise"
        has_cause = seen.overflows or seen.rounds or any(x in ours.message for x in _OWN_FAULTS)
        return "faults" if has_cause and not must_run else "NEEDLESS FAULT"
    if isinstance(theirs, Exception):
        # Such as `pow` of NumPy's integers with a modulus, or the low bits of `1 << 2**62`.
        if isinstance(theirs, TypeError | MemoryError):
            return "Python lacks the operation"
        is_float = any(x in str(theirs) for x in _FLOAT_ERRORS) or str(theirs) == "division by zero"
        return "NaN or infinity" if is_float else "precision" if seen.rounds else "PYTHON RAISES"
    if all(map(same, ours, theirs)):
        return "equal"
    return "precision" if seen.rounds else "WRONG VALUE"


def check(header, source, runs, must_run=False):
    """The verdict on each run, and a description of the first failure, if there is one."""
    verdicts = Counter()
    with defined(header + source) as namespace:
        compiled = kernel(namespace["fuzzed"])
        for arguments, sizes in runs:
            plain = {**namespace, **sizes}
            exec(
                compile(source, "<plain>", "exec", flags=__future__.annotations.compiler_flag),
                plain,
            )
            try:
                seen = observe(source, plain, copy.deepcopy(arguments))
                ours = outcome(compiled, arguments, KernelFault)
            except TooLarge:
                continue
            except CompileError as error:
                return Counter(["refused"]), f"REFUSED\n{error}" if must_run else None
            except Exception as error:
                return verdicts, f"CRASH\n{''.join(traceback.format_exception(error, limit=-5))}"
            theirs = outcome(plain["fuzzed"], arguments, Exception)
            verdict = judge(ours, theirs, seen, must_run)
            if verdict.isupper():
                return verdicts, f"{verdict}\n{arguments}\nkernel: {ours!r}\nPython: {theirs!r}"
            verdicts[verdict] += 1
    return verdicts, None


def shrunk(source, fails, steps):
    """A shorter kernel that still `fails`."""
    for edits in (statement_edits, expression_edits) * 2:
        skip = 0
        while steps > 0 and (rest := list(edited_sources(source, edits))[skip:][:steps]):
            for candidate in rest:
                steps -= 1
                if fails(candidate):
                    source = candidate
                    break
                skip += 1
    return source


def try_seed(seed, shrink_steps=0, calls=False):
    """The verdicts, and a report if the kernel fails."""
    if seed % _TYPED_EVERY == 1:
        case = generator.generate(seed, calls)
        header, source, runs, must_run = cases.HEADER, case.source, [*typed_inputs(case)], False
    else:
        source, types, must_run = plain_python.generate(seed, calls)
        header, runs = plain_python.HEADER, [*plain_inputs(seed, types)]
    verdicts, failure = check(header, source, runs, must_run)
    if failure is None:
        return verdicts, None

    def fails(candidate):
        nonlocal failure
        try:
            again = check(header, candidate, runs)[1]
        except SyntaxError:
            return False
        is_same = bool(again) and again.split("\n")[0] == failure.split("\n")[0]
        failure = again if is_same else failure
        return is_same

    # A loop's edits could leave it endless, where a recursion's only end in an error.
    source = shrunk(source, fails, shrink_steps * ("while " not in source))
    return verdicts, f"seed {seed}: {failure}\n{source}\n"


def check_program(program):
    """The verdict on each run of a feature's program, and its first failure, if it has one."""
    verdicts = Counter()
    tolerance = {"rtol": program.rtol, "number_types": program.number_types}
    with defined(program.text) as namespace:
        compiled = program.decorator(namespace["fuzzed"])
        for arguments in program.runs(namespace) if callable(program.runs) else program.runs:
            try:
                theirs, found = compare(
                    compiled, arguments, may_fault=program.may_fault, **tolerance
                )
            except Exception as error:
                is_refusal = isinstance(error, CompileError)
                if is_refusal and any(text in error.message for text in program.may_refuse):
                    verdicts["refused"] += 1
                    continue
                trace = "".join(traceback.format_exception(error, limit=0 if is_refusal else -6))
                return verdicts, f"{'REFUSED' if is_refusal else 'CRASH'}\n{arguments}\n{trace}"
            if found:
                return verdicts, f"DIFFERS\n{arguments}\n{found}"
            verdicts["both raise" if isinstance(theirs, Exception) else "equal"] += 1
    return verdicts, None


def try_feature(name, seed):
    """The verdicts, and a report if the program fails."""
    program = features.feature(name).generate(random.Random(seed))
    verdicts, failure = check_program(program)
    return verdicts, failure and f"--feature {name} --seed {seed}: {failure}\n{program.text}\n"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz.cpython", description=__doc__)
    parser.add_argument("--count", type=int, default=1000, help="how many kernels")
    parser.add_argument("--seed", type=int, default=0, help="the first kernel's; the rest count up")
    parser.add_argument("--shrink", type=int, default=150, help="edits to try on each failure")
    parser.add_argument("--stop-after", type=int, default=10, help="how many failures end the run")
    parser.add_argument("--calls", action="store_true", help="only kernels with functions")
    parser.add_argument("--feature", choices=features.NAMES, help="programs that use this")
    options = parser.parse_args()
    tally, tried, failed = Counter(), 0, 0
    while tried < options.count and failed < options.stop_after:
        if options.feature:
            verdicts, report = try_feature(options.feature, options.seed + tried)
        else:
            verdicts, report = try_seed(options.seed + tried, options.shrink, options.calls)
        tally, tried, failed = tally + verdicts, tried + 1, failed + bool(report)
        if report:
            print(report, flush=True)
        if tried % 500 == 0:
            print(f"# {tried} kernels, {failed} failed", file=sys.stderr, flush=True)
    print("#", ", ".join(f"{verdict} {count}" for verdict, count in tally.most_common()))
    print(f"# {tried} kernels in all, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
