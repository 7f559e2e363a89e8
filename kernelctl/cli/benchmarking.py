"""The course of one `bench` command, once its flags are parsed."""

from collections.abc import Callable, Collection
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from kernelctl.bench import baselines, machine, plots
from kernelctl.bench.counters import CountersUnavailable, count_events
from kernelctl.bench.limits import Limits
from kernelctl.bench.measuring import BrokenRival, Measurement, Policy
from kernelctl.bench.references import Pairing, open_reference, require_distinct_names
from kernelctl.bench.results import Result
from kernelctl.bench.statistics import LEAST_FOR_CONFIDENCE, past_limit
from kernelctl.cli import output
from kernelctl.cli.bench_tables import describe_ratio, result_blocks
from kernelctl.cli.failures import CheckFailed
from kernelctl.cli.options import Options
from kernelctl.cli.selection import runnable_target, select_kernels
from kernelctl.errors import ArgumentError, KernelError
from kernelctl.inputs import Request, expand_sweeps, plan_inputs, share_request
from kernelctl.inputs.grammar import sweep_values
from kernelctl.runtime.kernel import Kernel
from kernelctl.targets import family_of

# A share this far over the whole means that the limits were measured on a busy machine.
_IMPOSSIBLE_SHARE = 1.2


class Job(NamedTuple):
    specs: list[str]
    assignments: dict[str, str]
    against: str | None
    baseline: str | None
    save: str | None
    plot: str | None
    limit: float | None
    fail_inconclusive: bool
    seconds: float
    counters: bool
    limits: str

    @property
    def reference(self) -> str | None:
        return self.baseline if self.against is None else self.against

    @property
    def swept(self) -> list[str]:
        return [name for name, text in self.assignments.items() if sweep_values(text)]


def run_job(job: Job, options: Options) -> None:
    run = _Run(job, options)
    kernels, failures = select_kernels(job.specs, options)
    run.errors += failures
    if job.reference is not None or job.save is not None:
        kernels = list(require_distinct_names(kernels).values())
    if kernels:
        against = job.against
        opened = nullcontext() if against is None else open_reference(against, job.specs, kernels)
        with opened as pairing:
            run.measure_all(kernels, pairing)
    run.conclude()


class _Run:
    def __init__(self, job: Job, options: Options) -> None:
        """Refuses what it can before anything is measured."""
        self.job, self.options = job, options
        self.target = runnable_target()
        self.on_cpu = family_of(self.target.name) == "cpu"
        if job.plot is not None and job.limits == "none" and not job.swept:
            raise ArgumentError("a roofline needs the machine's limits", hint="drop --limits none")
        if job.plot is not None and not self.on_cpu and not job.swept:
            message = "a roofline needs limits, which are measured only for the CPU"
            raise ArgumentError(message, hint="plot a sweep, such as n=1e3,1e5,1e7")
        self.plot_path = None if job.plot is None else plots.check_plot(job.plot)
        self.save_path = None if job.save is None else baselines.check_save(job.save)
        self.saved = None if job.baseline is None else baselines.load_baseline(Path(job.baseline))
        self.machine = machine.describe_machine()
        # A slow kernel need not run eight times when nothing rests on its interval.
        least = LEAST_FOR_CONFIDENCE if job.save or job.reference else 3
        self.policy = Policy(job.seconds, job.limit, least, options.time_limit, bool(job.save))
        self.counting = job.counters
        self.results: list[Result] = []
        self.errors: list[KernelError] = []
        self.notes: list[str] = []
        self.only_new: list[str] = []
        self.only_old: list[str] = []
        self.unread: list[str] = []  # unpaired, but perhaps in an old file that did not load
        self.old_is_broken = False
        self.added: Collection[str] = ()
        if self.counting and "gpu" in self.machine:
            self.counting = False
            self.notes.append("no hardware counters: they count the CPU's events, not the GPU's")

    def measure_all(self, kernels: list[Kernel], pairing: Pairing | None) -> None:
        request = Request(self.job.assignments, self.options.inputs, self.options.seed)
        cases = [
            (kernel, single)
            for kernel, own in zip(kernels, share_request(kernels, request), strict=True)
            for single in expand_sweeps(own)
        ]
        with output.progress("Measuring", len(cases)) as update:
            for kernel, single in cases:
                update(f"Measuring {kernel.name}")
                try:
                    self.results.append(self._measure(kernel, single, pairing))
                except KernelError as error:
                    self._fail(error, pairing)
                update(advance=1)
        if pairing:
            self.only_old += pairing.only_old
            self.added = pairing.added
            for failure in pairing.failures:
                # A missing module or file may be the checkout's fault, and hide any slowdown.
                if pairing.is_history and not isinstance(failure.__cause__, ImportError | OSError):
                    self._note_broken("a file", failure, pairing)
                else:
                    self._fail(failure, pairing)

    def _note_broken(self, subject: str, error: KernelError, pairing: Pairing) -> None:
        place = f"{error.span.file}:{error.span.line}: " if error.span else ""
        note = (
            f"{subject} is broken in {self.job.reference}, so not compared: {place}{error.message}"
        )
        if (note := pairing.disguise(note)) not in self.notes:
            self.notes.append(note)
        self.old_is_broken = True

    def _fail(self, error: KernelError, pairing: Pairing | None) -> None:
        if pairing:
            _rename_files(error, pairing.disguise)
        # Each size of a sweep fails in the same way.
        if str(error) not in map(str, self.errors):
            self.errors.append(error)

    def _measure(self, kernel: Kernel, request: Request, pairing: Pairing | None) -> Result:
        plan = plan_inputs(kernel, request)
        for notice in plan.notices:
            output.notice(f"{kernel.name}: {notice}")
        measurement = Measurement(plan, self.job.swept, self.policy)
        old = self.saved and self.saved.times.get(baselines.canonical(measurement.case))
        if pairing and kernel.name in pairing.rivals:
            rival = pairing.rivals[kernel.name]
            if isinstance(rival, Kernel):
                rival = self.options.configure(rival)
            try:
                result = measurement.against(rival)
            except BrokenRival as broken:
                if not pairing.is_history:
                    raise broken.args[0] from None
                self._note_broken(kernel.name, broken.args[0], pairing)
                result = measurement.alone()
        elif old:
            result = measurement.against_saved(old)
        else:
            result = measurement.alone()
            if pairing and pairing.failures and kernel.name not in pairing.added:
                self.unread.append(kernel.name)
            elif self.job.reference is not None:
                self.only_new.append(kernel.name if pairing else str(measurement.case))
        if self.counting:
            try:
                result = result._replace(counters=count_events(measurement.sampler))
            except CountersUnavailable as reason:
                self.counting = False
                self.notes.append(f"no hardware counters: {reason}")
        return result

    def conclude(self) -> None:
        limits = self._limits() if self.results else None
        self._note_comparison()
        failures = self._gate()
        try:
            self._write_files(limits, gate_failed=bool(failures))
        except ArgumentError as error:
            self.errors.append(error)
        shares = [roof.share for result in self.results if (roof := result.roof(limits))]
        if self.job.reference is None and max(shares, default=0) > _IMPOSSIBLE_SHARE:
            self.notes.append(
                "a kernel passed a limit: either the compiler removed work that the source "
                "counts, or the limits were measured on a busy machine (see --limits fresh)"
            )
        for note in self.notes:
            output.notice(note)
        data: dict[str, Any] = {
            "machine": {**self.machine, "limits": limits._asdict() if limits else None},
            "results": [result.describe(limits) for result in self.results],
            "notes": self.notes,
        }
        if self.job.reference is not None:
            data |= {"against": self.job.reference, "max_slowdown": self.job.limit}
            data |= {"only_new": list(dict.fromkeys(self.only_new)), "only_old": self.only_old}
        blocks = result_blocks(self.results, self.machine, limits, self.job.reference)
        if self.options.format == "markdown":
            # A comment on a pull request is read without the log beside it.
            blocks += [f"Note: {note}" for note in self.notes]
            blocks += [f"Failed: {error.message}" for error in (*self.errors, *failures)]
        output.emit(data, blocks, [*self.errors, *failures])

    def _limits(self) -> Limits | None:
        job = self.job
        if job.limits == "none" or not self.on_cpu:
            return None
        kept = machine.kept_limits() if job.limits == "kept" else None
        # A comparison shows no limits, and so need not wait for them.
        wanted = job.reference is None or job.limits == "fresh" or (job.plot and not job.swept)
        if kept or not wanted:
            return kept
        try:
            with output.progress("Measuring this machine's limits"):
                return machine.measure_and_keep_limits()
        except MemoryError:
            self.notes.append("there is too little memory to measure the machine's limits")
            return None

    def _note_comparison(self) -> None:
        if self.saved and self.results:
            if differences := self.saved.machine_differences(self.machine):
                self.notes.append(f"the baseline is from another machine: {'; '.join(differences)}")
            measured = {baselines.canonical(result.case) for result in self.results}
            self.only_old += [
                str(case) if case.target == self.target.name else f"{case} on {case.target}"
                for case in self.saved.times
                if case not in measured
            ]
        if self.only_new:
            names = ", ".join(dict.fromkeys(self.only_new))
            self.notes.append(f"not in {self.job.reference}, so not compared: {names}")
        if self.unread:
            names = ", ".join(dict.fromkeys(self.unread))
            self.notes.append(
                f"not compared, as some of {self.job.reference} did not load: {names}"
            )
        if self.only_old:
            self.notes.append(f"only in {self.job.reference}: {', '.join(self.only_old)}")
        for result in self.results:
            for difference in result.contrast.differences if result.contrast else ():
                self.notes.append(f"{result.case}: the two sides' values differ: {difference}")

    def _gate(self) -> list[KernelError]:
        job, messages = self.job, []
        contrasts = [(result.case, result.contrast) for result in self.results if result.contrast]
        for case, contrast in contrasts:
            ratio = describe_ratio(contrast.ratio)
            if job.limit is not None and past_limit(contrast.ratio, job.limit):
                limit = f"{100 * job.limit:g}%"
                messages.append(f"{case} is slower by more than {limit}: its ratio is {ratio}")
            elif job.limit is not None and contrast.ratio.high <= 1 + job.limit:
                continue  # surely within the limit, even if it is unclear whether it is faster
            elif job.fail_inconclusive and contrast.verdict == "inconclusive":
                messages.append(f"{case} is inconclusive: its ratio is {ratio}")
        failures: list[KernelError] = [CheckFailed(message) for message in messages]
        all_new = all(result.case.name in self.added for result in self.results)
        needs_a_pair = job.fail_inconclusive or (job.limit is not None and not all_new)
        if needs_a_pair and self.results and not contrasts and not self.errors:
            failures.append(self._nothing_compared(all_new))
        return failures

    def _nothing_compared(self, all_new: bool) -> CheckFailed:
        if self.saved:
            hint = "times pair by name, target and sizes; --save writes a baseline for these"
        elif self.old_is_broken:
            hint = "the old side is broken, so there is no speed to hold this change to"
        elif all_new:
            hint = "the files are new, which passes without --fail-inconclusive"
        elif str(self.job.against).startswith("git:"):
            hint = "kernels pair by name, and git does not show all of their files as new"
        else:
            hint = "kernels pair by name"
        message = f"no kernel has a partner in {self.job.reference}, so nothing was compared"
        return CheckFailed(message, hint=hint)

    def _write_files(self, limits: Limits | None, gate_failed: bool) -> None:
        job = self.job
        if self.save_path:
            is_gate = (
                job.baseline is not None
                and self.save_path.resolve() == Path(job.baseline).resolve()
            )
            if self.errors or (gate_failed and is_gate):
                self.notes.append(f"{job.save} was not written, because of the failures")
            else:
                baselines.save_baseline(self.save_path, self.machine, self.results)
        if self.plot_path and self.results:
            title = machine.name_processor(self.machine)
            if job.swept:
                sizes = {name for result in self.results for name, _ in result.case.sizes}
                variable = next((name for name in job.swept if name in sizes), job.swept[0])
                plots.plot_sweep(self.plot_path, self.results, variable, title)
            elif limits is None:
                self.notes.append(f"{job.plot} was not drawn, since no limits are known")
            elif absent := plots.plot_roofline(self.plot_path, self.results, limits, title):
                reason = "their operations or bytes are zero or depend on the data"
                self.notes.append(f"not on the roofline, since {reason}: {', '.join(absent)}")


def _rename_files(error: KernelError, rename: Callable[[str], str]) -> None:
    error.message = rename(error.message)
    if error.span:
        error.span = error.span._replace(file=rename(error.span.file))
