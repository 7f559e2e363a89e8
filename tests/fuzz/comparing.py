"""Runs one case every way, and says how the compiled code first differs from the reference."""

import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kernelctl import CompileError, KernelFault, kernel
from kernelctl.errors import KernelWarning
from kernelctl.ir.calls import CallGraph
from kernelctl.reference import RaceFound, run_reference
from kernelctl.runtime.binding import bind
from kernelctl.targets.cpu.threads import set_thread_count
from kernelctl.transforms.inlining import inline_by_cost
from tests.fuzz.builds import built
from tests.fuzz.cases import HEADER, parameters_of, sizes_of
from tests.fuzz.inputs import make_arguments
from tests.fuzz.observing import observe
from tests.fuzz.program import FLOATS, ON_CPU

_THREADS = (3, 2, 5, 1)


class Failure(NamedTuple):
    """`kind` is what shrinking preserves."""

    kind: str
    detail: str


class Outcome(NamedTuple):
    arguments: dict
    memories: list
    result: object = None
    fault: KernelFault | None = None


def attempt(function, case, inputs, **options):
    arguments, memories = make_arguments(case, inputs, **options)
    try:
        return Outcome(arguments, memories, function(**arguments))
    except KernelFault as fault:
        return Outcome(arguments, memories, fault=fault)


def difference(name, actual, expected, ulps=0, signed_zeros=True):
    actual, expected = np.asarray(actual), np.asarray(expected)
    if actual.shape != expected.shape:
        return Failure("mismatch", f"{name} has shape {actual.shape}, not {expected.shape}")
    if actual.dtype == expected.dtype and actual.tobytes() == expected.tobytes():
        return None
    same = actual == expected
    if expected.dtype.kind == "f":
        if ulps:
            same |= np.abs(actual - expected) <= ulps * np.spacing(np.abs(expected))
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


def places(fault):
    """The line of a fault, and those of the calls that led to it."""
    return fault.line, {(call.function, call.span.line) for call in fault.calls}


def compare_values(case, settings, actual, expected):
    if actual.fault or expected.fault:
        # Where iterations run side by side, any of several faults may be the one reported.
        ordered = ON_CPU and settings.get("lanes") == 1 and "prange(" not in case.source
        both = actual.fault and expected.fault
        if both and (not ordered or places(actual.fault) == places(expected.fault)):
            return None
        return Failure("fault", f"got: {actual.fault}\nexpected: {expected.fault}")
    signed_zeros = not settings.get("fast_math")
    ulps = 1 + (3 if signed_zeros else 8)  # the promise, and the reference's own rounding
    results = [x.result if type(x.result) is tuple else (x.result,) for x in (actual, expected)]
    for pair in zip(*results, strict=True):
        if failure := difference("result", *pair, signed_zeros=signed_zeros):
            return failure
    for array in parameters_of(case.source)[0]:
        pair = actual.arguments[array.name], expected.arguments[array.name]
        if failure := difference(array.name, *pair, ulps * array.approximate, signed_zeros):
            return failure
    return None


def compare(case, settings, actual, expected):
    failure = compare_values(case, settings, actual, expected)
    if failure or actual.fault:
        return failure
    for array in parameters_of(case.source)[0]:
        actual.arguments[array.name][...] = expected.arguments[array.name]
    if not all(map(np.array_equal, actual.memories, expected.memories)):
        return Failure("stray write", "memory beside an array changed")
    return None


def reference_of(fuzzed, find_races):
    def reference(**arguments):
        call = bind(fuzzed, (), arguments)
        variant = fuzzed.source, call.specialisation, fuzzed.settings
        return run_reference(*variant, call.values, call.sizes, find_races=find_races)

    return reference


def features(compiled):
    """What the passes did, to show how well the generator is steered."""
    loops = compiled.metadata.loops
    found = {f"remark: {remark.topic}" for remark in compiled.metadata.remarks}
    if functions := compiled.definition.functions:
        found |= {
            "functions",
            *["recursion"] * bool(CallGraph(compiled.definition.body, functions).recursive),
        }
        found |= {"calls that stay"} if inline_by_cost(compiled.definition).functions else set()
    return found | ({"lanes"} if any(loop.lanes > 1 for loop in loops) else set())


def compare_with_itself(case, variant):
    """Sums that round must still have the same bits at any thread count and any address."""
    inputs = case.inputs[-1]._replace(overlap=())
    set_thread_count(1)
    alone = attempt(variant, case, inputs, inexact=True)
    set_thread_count(5)
    shared = attempt(variant, case, inputs, inexact=True, moved=True)
    failure = compare_values(case, {}, shared, alone)
    return failure and failure._replace(kind="not repeatable")


def overflows(case, inputs):
    """Whether a Python integer leaves 64 bits."""
    namespace = {}
    exec(HEADER, namespace)
    return observe(
        case.source, namespace | sizes_of(inputs), make_arguments(case, inputs)[0]
    ).overflows


def check_function(case, function, announce, find_races, tally):
    fuzzed, expectations, arrays = kernel(function), [], parameters_of(case.source)[0]
    for inputs in case.inputs:
        announce((inputs, case.builds[0]))
        # Overlap makes a race of its own, which the language settles by running serially.
        reference = reference_of(fuzzed, find_races and not inputs.overlap)
        expectations.append(attempt(reference, case, inputs))
    for build in case.builds:
        announce((case.inputs[0], build))
        with built(fuzzed, build) as variant:
            for inputs, expected in zip(case.inputs, expectations, strict=True):
                is_unchecked = build.settings.get("checked") is False
                if is_unchecked and (expected.fault or overflows(case, inputs)):
                    continue
                if expected.fault and "grows past" in expected.fault.message:
                    continue  # the reference gave up, on a number that the kernel may never use
                announce((inputs, build))
                if ON_CPU:
                    set_thread_count(_THREADS[inputs.seed % len(_THREADS)])
                actual = attempt(variant, case, inputs)
                failure = compare(case, build.settings, actual, expected)
                # The reference goes on with an integer of any size.
                if failure and not (
                    isinstance(actual.fault, OverflowError) and overflows(case, inputs)
                ):
                    return failure
                tally["runs that fault" if expected.fault else "runs"] += 1
            found = set().union(*map(features, variant.variants.compiled.values()))
            tally.update(found)
            sums_floats = any(x.fill == "small" and x.element in FLOATS for x in arrays)
            repeatable = ON_CPU and "remark: scatter" not in found and not expected.fault
            # Those runs have other values, with which a search may pass the end of its array.
            repeatable &= build.settings.get("checked") is not False
            if sums_floats and repeatable and (failure := compare_with_itself(case, variant)):
                return failure
    return None


def check(case, announce=lambda run: None, find_races=False):
    """The first Failure or None, and a tally. `announce` hears of each run before it starts."""
    tally = Counter()
    with tempfile.NamedTemporaryFile("w", suffix=".py") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", KernelWarning)
        warnings.simplefilter("ignore", SyntaxWarning)  # of some of the shrinker's edits
        namespace = {"__name__": "fuzzed"}
        print(HEADER + case.source, file=file, flush=True)
        try:
            exec(compile(HEADER + case.source, file.name, "exec"), namespace)
            with np.errstate(all="ignore"):
                failure = check_function(case, namespace["fuzzed"], announce, find_races, tally)
        except RaceFound as race:
            failure = Failure("race in the generated kernel", str(race))
        except CompileError as error:
            failure = Failure(f"refused: {error.message}", str(error))
        except Exception as error:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            kind = f"{type(error).__name__} in {Path(frame.filename).name}:{frame.name}"
            failure = Failure(kind, "".join(traceback.format_exception(error, limit=-4))[-3000:])
    return failure, tally
