"""Runs one kernel for `kernelctl run`, and reports its outputs and the verdict of its check."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from kernelctl.checking.comparison import Tolerance
from kernelctl.cli import output
from kernelctl.cli.failures import CheckFailed
from kernelctl.cli.options import Options
from kernelctl.cli.run_tables import Record
from kernelctl.errors import ArgumentError, KernelError
from kernelctl.inputs import Plan, Request, plan_inputs
from kernelctl.inputs.outputs import (
    Outputs,
    by_field,
    each_field,
    output_names,
    rebuilt,
    summarise,
    whole_outputs,
)
from kernelctl.inputs.saving import check_destination, save_arrays
from kernelctl.inputs.sizes import format_sizes
from kernelctl.runtime.binding import Call, bind
from kernelctl.runtime.dispatch import select_variant
from kernelctl.runtime.kernel import Kernel
from kernelctl.runtime.variant import Variant
from kernelctl.targets.gpu.activity import launches_of, recording, transfers_of

if TYPE_CHECKING:
    from kernelctl.checking.cases import Verdict


class Job(NamedTuple):
    options: Options
    destination: str | None
    check: bool
    expect: str | None
    tolerance: Tolerance
    several: bool
    said: set[str]

    def notice(self, kernel: Kernel, text: str) -> None:
        output.notice(f"{kernel.name}: {text}" if self.several else text)

    def routine_notice(self, alone: str, among_several: str) -> None:
        """What is true of most kernels of a folder is said once."""
        text = among_several if self.several else alone
        if text not in self.said:
            self.said.add(text)
            output.notice(text)


def run_kernel(kernel: Kernel, request: Request, job: Job) -> tuple[Record, list[KernelError]]:
    """The kernel's record, and the checks that it failed."""
    plan = plan_inputs(kernel, request)
    if job.destination is not None:
        _check_output_file(plan, job.destination, job.expect)
    for text in plan.notices:
        job.notice(kernel, text)
    if plan.filled:
        job.routine_notice(plan.filled, "what was not given comes from the examples and defaults")
    verdicts: dict[str, Verdict] = {}
    launch = cache(lambda: _launch(plan, job))
    # Without its bounds checks a kernel may crash where the reference would name the index.
    if job.check and not kernel.settings.checked:
        if job.options.timeout:  # the reference has no limit, and would never end an endless one
            with suppress(OverflowError, ValueError):  # which the kernel itself may let pass
                _launch(plan_inputs(kernel.with_settings(checked=True), request), job)
        verdicts["check"] = _check(plan, job, lambda: by_field(launch()[1]))
    record, outputs = launch()
    if job.expect is not None:
        from kernelctl.checking.expectations import check_expected

        verdicts["expect"] = check_expected(job.expect, plan, outputs, job.tolerance)
    if job.check and "check" not in verdicts:
        verdicts["check"] = _check(plan, job, lambda: by_field(outputs))
    failures: list[KernelError] = []
    for key, verdict in verdicts.items():
        for text in notices_of(verdict):
            job.notice(kernel, text)
        record[key] = verdict_record(verdict)
        failures += failures_of(kernel.name, verdict)
    if job.destination is not None and not failures:
        _require_room(job.destination, list(outputs))
        save_arrays(job.destination, outputs)
        record["saved"] = job.destination
    return record, failures


def _check_output_file(plan: Plan, path: str, expect: str | None) -> None:
    info = plan.definition.info
    names = output_names(plan.written, len(info.results), info.returns_tuple)
    if info.returned:  # whose outputs only the call can tell
        names = [*plan.written] or ["result"]
    if not path.lower().endswith((".npz", ".npy")):
        raise ArgumentError(f"-o writes .npz and .npy files, not {path}")
    _require_room(path, names)
    check_destination(path, [*plan.files, plan.request.archive, expect])


def _require_room(path: str, names: list[str]) -> None:
    if path.lower().endswith(".npy") and len(names) != 1:
        raise ArgumentError(
            f"an .npy file holds one array, but the outputs are: {', '.join(names) or 'none'}",
            hint="use an .npz file",
        )


def _launch(plan: Plan, job: Job) -> tuple[Record, Outputs]:
    kernel, inputs = plan.kernel, plan.build()
    call = bind(kernel, inputs.args, inputs.kwargs)
    compiled = select_variant(kernel, call)
    _get_ready(compiled, call)
    with job.options.time_limit(), recording() as on_gpu:
        start = time.perf_counter_ns()
        result = compiled.launch(call)
        elapsed = time.perf_counter_ns() - start
    compiled.record_run("run", call.sizes, elapsed)
    outputs = whole_outputs(inputs, result)
    summaries = {name: summarise(array) for name, array in by_field(outputs).items()}
    shown = partial(each_field, lambda name, array: summaries[name] if array.ndim else array.item())
    returned = rebuilt(result, inputs.written, shown)
    record = {
        "name": kernel.name,
        "id": str(compiled.id),
        "target": compiled.metadata.target,
        "cached": compiled.cached,
        "sizes": plan.sizes,
        "outputs": summaries,
        "result": returned,
        "time_ns": elapsed,
    }
    if compiled.is_for_gpu:
        record["device_ns"] = sum(launch.duration_ns for launch in launches_of(on_gpu))
        record["transfers"] = transfers_of(on_gpu)._asdict()
    return record, outputs


def _get_ready(compiled: Variant, call: Call) -> None:
    """Pay outside the timer what a process pays once, whichever kernel it runs."""
    compiled.executable()
    if not compiled.is_for_gpu:
        from kernelctl.targets.cpu.threads import thread_count

        thread_count()  # reads the container's quota
        compiled.prepare(call).run(0)


def _check(plan: Plan, job: Job, shown: Callable[[], Outputs]) -> "Verdict":
    from kernelctl.checking.plan import check_reference

    heading = f"Checking {plan.kernel.name}"
    with output.progress(heading) as update:
        verdict = check_reference(
            plan,
            job.tolerance,
            job.options.time_limit,
            lambda sizes: update(f"{heading}: {format_sizes(sizes)}"),
            shown,
            job.options.timeout,
        )
    if verdict.shrunk:
        lead = "plain Python is slow, so the check shrank its inputs to"
        job.routine_notice(f"{lead} {format_sizes(verdict.sizes)}", f"{lead} the sizes shown")
    return verdict


def verdict_record(verdict: "Verdict") -> Record:
    """The top level is of the case that failed, if one did."""
    cases = [verdict._replace(others=()), *verdict.others]
    records = [_case_record(case) for case in cases]
    return {
        **next((record for record in records if not record["passed"]), records[0]),
        "shrunk": verdict.shrunk,
        "cases": records,
        "unreached": [{"file": file, "line": line} for file, line in _unreached_lines(verdict)],
    }


def _case_record(case: "Verdict") -> Record:
    return {
        "passed": case.passed,
        "against": case.against,
        "sizes": case.sizes,
        "values": case.values or None,
        "race": case.race and case.race.message,
        "outputs": {
            item.name: {key: value for key, value in item._asdict().items() if key != "name"}
            for item in case.comparisons
        },
    }


def _unreached_lines(verdict: "Verdict") -> list[tuple[str, int]]:
    return list(dict.fromkeys((span.file, span.line) for span in verdict.unreached))


def notices_of(verdict: "Verdict") -> Iterator[str]:
    yield from verdict.notices
    for file, places in groupby(_unreached_lines(verdict), lambda place: place[0]):
        lines = [str(line) for _, line in places]
        named = f"line{'s' * (len(lines) > 1)} {', '.join(lines)} of {file}"
        yield f"no input reached {named} in plain Python; give inputs that do, to check it all"


def failures_of(name: str, verdict: "Verdict") -> Iterator[KernelError]:
    from kernelctl.checking.plan import VARIED_HINT

    for case in (verdict, *verdict.others):
        inputs = f"{format_sizes(case.sizes)} {case.values}".strip()
        where = f", with {inputs}" if inputs and (case.shrunk or case is not verdict) else ""
        hint = VARIED_HINT if case.values else None
        if race := case.race:
            hints = "; ".join(filter(None, (race.hint, hint)))
            yield CheckFailed(f"{name} has a {race.message}{where}", race.span, hints)
        if case.unfinished:
            yield CheckFailed(
                f"{name} could not be checked{where}: {case.unfinished.message}",
                hint="give smaller sizes, or a longer --timeout",
            )
        for item in case.comparisons:
            if not item.passed:
                message = f"{name} does not match {case.against}{where}: {item.describe()}"
                yield CheckFailed(message, hint=hint)
