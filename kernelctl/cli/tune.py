"""`kernelctl tune`."""

import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any

from kernelctl.cli import output
from kernelctl.cli.commands import command, new_app
from kernelctl.cli.options import Operands, Options, parse_amount, split_operands, text_option
from kernelctl.cli.output import Block, Table, format_duration
from kernelctl.errors import ArgumentError

if TYPE_CHECKING:
    from kernelctl.bench.tuning import Tuning
    from kernelctl.inputs import Plan

app = new_app()

_DEFAULT_SECONDS = 20.0


@command(
    app,
    "tune",
    examples=["tune matmul", "tune blur.toml m=512 n=512 --budget 5", "tune dot --json"],
)
def tune(
    options: Options,
    operands: Operands,
    budget: Annotated[
        str | None,
        text_option("--budget", metavar="SECONDS", help="The longest to search (default: 20)."),
    ] = None,
) -> None:
    """Search lanes, unroll, tile and a GPU's workgroup; keep the fastest for inputs this size."""
    from kernelctl.bench import tuning
    from kernelctl.cache.measurements import size_class
    from kernelctl.cli.selection import runnable_target
    from kernelctl.runtime.tuning import save_tuning

    seconds = (
        _DEFAULT_SECONDS if budget is None else parse_amount("--budget", budget, positive=True)
    )
    target = runnable_target()
    plan = _plan(operands, options)
    if not tuning.search_space(plan):
        raise ArgumentError(f"{plan.kernel.name} fixes every setting that tune would search")

    with output.progress(f"Tuning {plan.kernel.name}", seconds) as update:
        last = time.monotonic()

        def on_trial(choice: Mapping[str, int]) -> None:
            nonlocal last
            elapsed, last = time.monotonic() - last, time.monotonic()
            update(f"Tuning {plan.kernel.name}: {_spelt(choice)}", elapsed)

        found = tuning.tune(plan, seconds, options.time_limit, on_trial)

    # A search that was cut short is no reason to drop what a longer one found.
    decided = bool(found.winner) or found.complete
    stored = decided and save_tuning(plan.kernel, plan.specialisation, plan.sizes, found.winner)
    for trial in found.trials:
        if trial.reason:
            output.warn(f"{_spelt(trial.settings)} was rejected: {trial.reason}")
    if decided and not stored:
        output.warn("the result was not stored, since the cache is off or cannot be written")
    data = {
        "name": plan.kernel.name,
        "target": target.name,
        "sizes": plan.sizes,
        "size_class": size_class(plan.sizes),
        "stored": stored,
        **_describe(found),
    }
    output.emit(data, [*_tables(plan.kernel.name, found), *_conclusion(found, data)])


def _plan(operands: list[str], options: Options) -> "Plan":
    from kernelctl.inputs import Request, plan_inputs
    from kernelctl.runtime.loading import load

    specs, assignments = split_operands(operands)
    if len(specs) > 1:
        raise ArgumentError(f"tune takes one kernel, not {len(specs)}: {', '.join(specs)}")
    kernel = options.configure(load(specs[0]))
    plan = plan_inputs(kernel, Request(assignments, options.inputs, options.seed))
    for notice in filter(None, [*plan.notices, plan.filled]):
        output.notice(notice)
    return plan


def _describe(found: "Tuning") -> dict[str, Any]:
    ratio = found.ratio or (None,) * 3
    return {
        "settings": found.winner,
        "default_ns": found.default_ns,
        **dict(zip(("ratio", "ratio_low", "ratio_high"), ratio, strict=True)),
        "complete": found.complete,
        "candidates": [trial._asdict() for trial in found.trials],
    }


def _tables(name: str, found: "Tuning") -> list[Block]:
    """A time is the ratio times the default's, since the machine's speed drifts between trials."""
    default = found.default_ns
    ratios = {_spelt(trial.settings): trial.ratio for trial in found.trials if trial.ratio}
    ranked = sorted({"the compiler's choice": 1.0, **ratios}.items(), key=lambda pair: pair[1])
    rows = [(label, format_duration(x * default), f"{x:.2f}") for label, x in ranked if default]
    rows += [
        (_spelt(trial.settings), trial.outcome, "")
        for trial in found.trials
        if trial.outcome not in ("timed", "same code")
    ]
    return [Table(name, ("Settings", "Time", "Ratio"), rows, ("Time", "Ratio"))] if rows else []


def _conclusion(found: "Tuning", data: Mapping[str, Any]) -> list[Block]:
    from kernelctl.cli.bench_tables import describe_ratio

    repeats = sum(trial.outcome == "same code" for trial in found.trials)
    same = f", of which {repeats} gave no new code" if repeats else ""
    lines: list[Block] = [f"Tried {len(found.trials)}{same}."]
    if not found.complete:
        lines.append("The budget ended before the search did.")
    if found.winner and found.ratio:
        lines.append(f"{_spelt(found.winner)} wins, at a ratio of {describe_ratio(found.ratio)}.")
    elif found.ratio:
        lines.append(f"The best did not win again, at a ratio of {describe_ratio(found.ratio)}.")
    if not found.winner:
        lines.append("Nothing clearly beat the compiler's choice.")
    if found.winner and data["stored"]:
        lines.append(f"Stored for this machine and {data['size_class'] or 'every call'}.")
    return lines


def _spelt(choice: Mapping[str, int]) -> str:
    return " ".join(f"{name}={value}" for name, value in choice.items())
