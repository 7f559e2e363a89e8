"""Runs one case every way, and says how the compiled code first differs from the reference."""

import tempfile
import time
import traceback
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kernelctl import CompileError, KernelFault, kernel
from kernelctl.errors import KernelWarning
from kernelctl.frontend.reference import RaceFound, ReferenceTooSlow, run_reference
from kernelctl.runtime.binding import bind
from kernelctl.targets.cpu.threads import set_thread_count
from tests.fuzz.inputs import make_arguments

REFERENCE_SECONDS = 5


class Failure(NamedTuple):
    """`kind` is what shrinking preserves."""

    kind: str
    detail: str


class Outcome(NamedTuple):
    arguments: dict
    memories: list
    result: object = None
    fault: KernelFault | None = None


def attempt(function, case, inputs):
    arguments, memories = make_arguments(case, inputs)
    try:
        return Outcome(arguments, memories, function(**arguments))
    except KernelFault as fault:
        return Outcome(arguments, memories, fault=fault)


def difference(name, actual, expected, approximate=False, signed_zeros=True):
    actual, expected = np.asarray(actual), np.asarray(expected)
    same = actual == expected
    if expected.dtype.kind == "f":
        if approximate:
            same |= np.abs(actual - expected) <= 4 * np.spacing(np.abs(expected))
        elif signed_zeros:
            same &= np.signbit(actual) == np.signbit(expected)
        same |= np.isnan(actual) & np.isnan(expected)
    if same.all():
        return None
    where = tuple(np.argwhere(~same)[0].tolist()) if same.ndim else ()
    count = f"{np.count_nonzero(~same)} of {same.size} differ"
    return Failure(
        "mismatch", f"{name}{[*where]} is {actual[where]}, not {expected[where]}; {count}"
    )


def compare(case, settings, actual, expected):
    if actual.fault or expected.fault:
        # Of several faults in a prange, any may be the one reported.
        ordered = "prange(" not in case.source
        lines = [x.fault and (not ordered or x.fault.line) for x in (actual, expected)]
        detail = f"got: {actual.fault}\nexpected: {expected.fault}"
        return None if lines[0] == lines[1] else Failure("fault", detail)
    signed_zeros = not settings.get("fast_math")
    results = [x.result if type(x.result) is tuple else (x.result,) for x in (actual, expected)]
    for pair in zip(*results, strict=True):
        if failure := difference("result", *pair, signed_zeros=signed_zeros):
            return failure
    for array in case.arrays:
        pair = actual.arguments[array.name], expected.arguments[array.name]
        if failure := difference(array.name, *pair, array.approximate, signed_zeros):
            return failure
    for array in case.arrays:
        actual.arguments[array.name][...] = expected.arguments[array.name]
    if not all(map(np.array_equal, actual.memories, expected.memories)):
        return Failure("stray write", "memory beside an array changed")
    return None


def reference_of(fuzzed, find_races):
    def reference(**arguments):
        call = bind(fuzzed, (), arguments)
        limits = {"find_races": find_races, "deadline": time.monotonic() + REFERENCE_SECONDS}
        variant = fuzzed.source, call.specialisation, fuzzed.settings
        return run_reference(*variant, call.values, call.sizes, **limits)

    return reference


def runs(case, fuzzed):
    """Each compiled kernel to try on each input. Unusual layouts compile anew, so get fewer."""
    variants = [(settings, fuzzed.with_settings(**settings)) for settings in case.settings]
    for inputs in case.inputs:
        usual = not (inputs.layouts or inputs.overlap)
        yield inputs, variants if usual else variants[:1]


def check_function(case, function, announce, find_races):
    fuzzed = kernel(function)
    for inputs, variants in runs(case, fuzzed):
        announce((inputs, None))
        try:
            expected = attempt(reference_of(fuzzed, find_races), case, inputs)
        except ReferenceTooSlow:
            continue
        for number, (settings, variant) in enumerate(variants):
            if expected.fault and settings.get("checked") is False:
                continue
            announce((inputs, settings))
            for threads in ((3, 1), (2,), (8,))[number]:
                set_thread_count(threads)
                if failure := compare(case, settings, attempt(variant, case, inputs), expected):
                    return failure
    return None


def check(case, announce, find_races=False):
    """The first Failure, or None. `announce` hears of each run before it starts."""
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", KernelWarning)
        path, namespace = Path(folder, "fuzzed.py"), {"__name__": "fuzzed"}
        path.write_text(case.source)
        try:
            exec(compile(case.source, path, "exec"), namespace)
            with np.errstate(all="ignore"):
                return check_function(case, namespace["fuzzed"], announce, find_races)
        except RaceFound as race:
            return Failure("race in the generated kernel", str(race))
        except CompileError as error:
            return Failure(f"refused: {error.message}", str(error))
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            kind = f"{type(error).__name__} in {Path(frame.filename).name}:{frame.name}"
            return Failure(kind, "".join(traceback.format_exception(error, limit=-4))[-3000:])
