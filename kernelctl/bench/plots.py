"""A roofline, or time against size for a sweep."""

import io
import warnings
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import numpy as np

from kernelctl.bench.extras import import_extra
from kernelctl.bench.limits import Limits
from kernelctl.bench.results import Result
from kernelctl.errors import ArgumentError
from kernelctl.inputs.saving import check_destination, save_bytes

_FORMATS = ("svg", "png", "pdf")
# Text stays text, users' names are never read as mathematics, and equal plots are equal files.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "kernelctl", "text.parse_math": False}
_METADATA: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_MARKERS = "osD^vP"


def check_plot(name: str) -> Path:
    check_destination(name)
    path = Path(name)
    if path.suffix[1:].lower() not in _FORMATS:
        raise ArgumentError(f"--plot writes .svg, .png or .pdf files, not {name}")
    import_extra("matplotlib", "plot", "--plot")
    return path


def plot_sweep(path: Path, results: Sequence[Result], variable: str, title: str) -> None:
    """A line for each kernel and each value of whatever else was swept."""
    with _drawing(path, title) as axes:
        groups = _series(results, variable)
        for index, (label, points) in enumerate(groups.items()):
            points.sort(key=lambda point: point[0])
            values, style = [value for value, _ in points], _style(index)
            medians, lows, highs = np.array([result.time for _, result in points]).T / 1e9
            axes.plot(values, medians, label=label, **style)
            axes.fill_between(values, lows, highs, color=style["color"], alpha=0.2, linewidth=0)
            if old := [(x, item.contrast.old_ns / 1e9) for x, item in points if item.contrast]:
                hollow = {"linestyle": "--", "markerfacecolor": "none", **style}
                axes.plot(*zip(*old, strict=True), label=f"{label} (old)", **hollow)
        positive = all(value > 0 for points in groups.values() for value, _ in points)
        _scale(axes.set_xscale, axes.xaxis, "log" if positive else "linear", "")
        _scale(axes.set_yscale, axes.yaxis, "log", "s")
        axes.set(xlabel=_printable(variable), ylabel="median time of a call")


def _series(results: Sequence[Result], variable: str) -> dict[str, list[tuple[float, Result]]]:
    bound = [(result, dict(result.case.sizes + result.case.swept)) for result in results]
    bound = [(result, values) for result, values in bound if variable in values]
    groups: dict[str, list[tuple[float, Result]]] = defaultdict(list)
    for result, values in bound:
        # What differs between two points at the same place is swept too, and tells the lines apart.
        twins = [
            other
            for twin, other in bound
            if twin.case.name == result.case.name and other[variable] == values[variable]
        ]
        varying = [name for name in values if any(x.get(name) != values[name] for x in twins)]
        label = " ".join([result.case.name, *(f"{name}={values[name]}" for name in varying)])
        groups[_printable(label)].append((values[variable], result))
    return groups


def plot_roofline(path: Path, results: Sequence[Result], limits: Limits, title: str) -> list[str]:
    """Gives the names of the kernels that have no place on it, for want of a count."""
    placed = [result for result in results if result.work.intensity and result.gflop_per_s]
    intensities = [result.work.intensity or 0 for result in placed]
    span = np.geomspace(min([0.1, *intensities]) / 2, max([30, *intensities]) * 2, 400)
    with _drawing(path, title) as axes:
        elements = sorted({result.element for result in placed}) or ["f32"]
        peak = max(limits.gflop_per_s[element] for element in elements)
        for element in elements:
            rate = limits.gflop_per_s[element]
            start = rate / limits.bandwidth(0)
            axes.hlines(rate, max(start, span[0]), span[-1], color="0.25", linewidth=1.2)
            _caption(axes, f"{element} peak, {rate:.0f} GFLOP/s", span[-1], rate)
        for label, rate, dashes in _bandwidth_roofs(limits, placed):
            below = span[span * rate <= peak]
            axes.plot(
                below, below * rate, color="0.25", linestyle=dashes, linewidth=1.2, label=label
            )
        for index, result in enumerate(placed):
            where = limits.level(result.working_set)
            label = _printable(f"{result.case.name} ({where})")
            point = result.work.intensity, result.gflop_per_s
            axes.plot(*point, linestyle="none", markersize=7, label=label, **_style(index))
        _scale(axes.set_xscale, axes.xaxis, "log", None)
        _scale(axes.set_yscale, axes.yaxis, "log", None)
        axes.set(xlabel="operations a byte", ylabel="GFLOP/s", xlim=(span[0], span[-1]))
        axes.set_ylim(top=2 * max([peak, *(result.gflop_per_s or 0 for result in placed)]))
    return [result.case.name for result in results if result not in placed]


def _bandwidth_roofs(limits: Limits, results: Sequence[Result]) -> list[tuple[str, float, str]]:
    """Memory's, and the highest that applies to any of the kernels whose data fits in cache."""
    roofs = [(f"memory, {limits.memory_gb_per_s:.0f} GB/s", limits.memory_gb_per_s, "-")]
    smallest = min((result.working_set for result in results), default=0)
    if limits.level(smallest) == "cache":
        rate = limits.bandwidth(smallest)
        roofs.append((f"cache, up to {rate:.0f} GB/s", rate, "--"))
    return roofs


@contextmanager
def _drawing(path: Path, title: str) -> Iterator[Any]:
    """Gives axes to draw on, and writes the file when the block ends."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    kind, picture = path.suffix[1:].lower(), io.BytesIO()
    with rc_context(cast(Any, _STYLE)), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(9, 5.5), layout="constrained")
        axes = figure.subplots()
        yield axes
        axes.set_title(_printable(title))
        axes.grid(color="0.9")
        axes.set_axisbelow(True)
        # Left to itself, the legend would drop a kernel whose name starts with an underscore.
        legend = figure.legend(
            axes.lines, ["-"] * len(axes.lines), loc="outside right center", frameon=False
        )
        for text, line in zip(legend.get_texts(), axes.lines, strict=True):
            text.set_text(str(line.get_label()))
        figure.savefig(picture, format=kind, dpi=120, metadata=_METADATA.get(kind))
    save_bytes(path, picture.getvalue())


def _caption(axes: Any, text: str, x: float, y: float) -> None:
    axes.annotate(text, (x, y), (-4, 4), textcoords="offset points", ha="right", fontsize="small")


def _style(index: int) -> dict[str, Any]:
    return {"color": f"C{index % 10}", "marker": _MARKERS[(index + index // 10) % len(_MARKERS)]}


def _scale(set_scale: Any, axis: Any, scale: str, unit: str | None) -> None:
    """Ticks in plain text: 1 k and 10 µs with a `unit`, and bare numbers with None."""
    from matplotlib import ticker

    set_scale(scale)
    if scale == "log":
        low, high = axis.get_view_interval()
        axis.set_major_locator(ticker.LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5)))
    axis.set_major_formatter("{x:g}" if unit is None else ticker.EngFormatter(unit))
    axis.set_minor_formatter(ticker.NullFormatter())


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
