"""One kernel's turn in `kernelctl run`."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from kernelctl.bench.on_gpu import launches_of, transfers_of
from kernelctl.checking.comparison import Tolerance
from kernelctl.cli import output
from kernelctl.cli.options import Options
from kernelctl.cli.run_tables import Record
from kernelctl.cli.verdicts import failures_of, notices_of, verdict_record
from kernelctl.errors import ArgumentError, KernelError
from kernelctl.inputs import Plan, Request, plan_inputs
from kernelctl.inputs.outputs import Outputs, output_names, outputs_of, summarise
from kernelctl.inputs.saving import check_destination, save_arrays
from kernelctl.inputs.sizes import format_sizes
from kernelctl.runtime.binding import Call, bind
from kernelctl.runtime.dispatch import select_variant
from kernelctl.runtime.kernel import Kernel
from kernelctl.runtime.variant import Variant
from kernelctl.targets.gpu.activity import recording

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
        verdicts["check"] = _check(plan, job, lambda: launch()[1])
    record, outputs = launch()
    if job.expect is not None:
        from kernelctl.checking.expectations import check_expected

        verdicts["expect"] = check_expected(job.expect, plan, outputs, job.tolerance)
    if job.check and "check" not in verdicts:
        verdicts["check"] = _check(plan, job, lambda: outputs)
    failures: list[KernelError] = []
    for key, verdict in verdicts.items():
        for text in notices_of(verdict):
            job.notice(kernel, text)
        record[key] = verdict_record(verdict)
        failures += failures_of(kernel.name, verdict)
    if job.destination is not None and not failures:
        save_arrays(job.destination, outputs)
        record["saved"] = job.destination
    return record, failures


def _check_output_file(plan: Plan, path: str, expect: str | None) -> None:
    info = plan.definition.info
    names = output_names(plan.written, len(info.results), info.returns_tuple)
    if not path.lower().endswith((".npz", ".npy")):
        raise ArgumentError(f"-o writes .npz and .npy files, not {path}")
    if path.lower().endswith(".npy") and len(names) != 1:
        raise ArgumentError(
            f"an .npy file holds one array, but the outputs are: {', '.join(names) or 'none'}",
            hint="use an .npz file",
        )
    check_destination(path, [*plan.files, plan.request.archive, expect])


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
    outputs = outputs_of(inputs, result)
    summaries = {name: summarise(array) for name, array in outputs.items()}
    returned = [
        summaries[name] if array.ndim else array.item()
        for name, array in outputs.items()
        if name not in inputs.written
    ]
    record = {
        "name": kernel.name,
        "id": str(compiled.id),
        "target": compiled.metadata.target,
        "cached": compiled.cached,
        "sizes": plan.sizes,
        "outputs": summaries,
        "result": returned if isinstance(result, tuple) else next(iter(returned), None),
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
