"""The report's charts. Draw and save each figure inside `use_chart_style()`."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator

from device.formatting import escape_controls
from trainer.evaluation.metrics import Rate
from trainer.evaluation.results import SweepResult, SystemResult
from trainer.evaluation.tables import is_number

CHART_STYLE: Any = {
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
    "pdf.fonttype": 42,  # TrueType; publishers refuse the default, Type 3
    "svg.hashsalt": "earis",  # makes the SVG's element ids deterministic
    "text.parse_math": False,  # a model's file name may contain dollar signs
}
FIGURE_SIZE_INCHES = (4.8, 3.5)
MAX_LABEL_LENGTH = 40
MARKERS = "os^Dv<>"
CATEGORY_WIDTH = 0.5  # the share of the distance between two categories over which the recipes are spread
PERCENT_FORMATTER = FuncFormatter(lambda proportion, _: f"{100 * proportion:g}%")


def use_chart_style() -> AbstractContextManager[None]:
    return mpl.rc_context(CHART_STYLE)


def draw_cmc(results: Sequence[SystemResult]) -> Figure:
    figure, axes = _create_chart("Cumulative match characteristic (CMC)", "rank", "identification rate")
    for index, result in enumerate(results):
        _plot_rates(axes, range(1, len(result.cmc) + 1), result.cmc, result.name, index)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return figure


def draw_det(results: Sequence[SystemResult]) -> Figure:
    figure, axes = _create_chart(
        "Detection error trade-off (DET)", "false match rate (FMR)", "FNMR, including failures (GFRR)"
    )
    for index, result in enumerate(results):
        points = [point for point in result.det if point.fmr.count]  # a log axis cannot show FMR = 0
        fmrs = [point.fmr.proportion for point in points]
        _plot_rates(axes, fmrs, [point.fnmr for point in points], result.name, index)
    axes.set_xlim(0.5 / max(result.at_eer.fmr.total for result in results), 1)
    _set_log_scales(axes)
    axes.legend()
    return figure


def draw_fnir(results: Sequence[SystemResult]) -> Figure:
    figure, axes = _create_chart("FNIR against target FPIR", "target FPIR", "FNIR")
    for index, result in enumerate(results):
        targets = [point.target_fpir for point in result.identification_curve]
        _plot_rates(axes, targets, [point.fnir for point in result.identification_curve], result.name, index)
    _set_log_scales(axes)
    axes.legend()
    return figure


def draw_fpir(results: Sequence[SystemResult]) -> Figure:
    figure, axes = _create_chart("Measured against target FPIR", "target FPIR", "measured FPIR")
    for index, result in enumerate(results):
        targets = [point.target_fpir for point in result.identification_curve]
        _plot_rates(axes, targets, [point.fpir for point in result.identification_curve], result.name, index)
    diagonal = np.geomspace(axes.dataLim.xmin, axes.dataLim.xmax, 100)
    axes.plot(diagonal, diagonal, "k:", label="target")
    _set_log_scales(axes)
    axes.legend()
    return figure


def draw_histogram(result: SystemResult) -> Figure:
    figure, axes = _create_chart(
        result.name, "distance" if result.is_distance else "score", "proportion of comparisons"
    )
    histogram = result.histogram
    for kind, counts, colour in [
        ("non-mated", histogram.non_mated_counts, "#c44e52"),
        ("mated", histogram.mated_counts, "#2a7f62"),
    ]:
        proportions = np.divide(counts, max(sum(counts), 1))
        label = f"{sum(counts):,} {kind}"
        axes.stairs(proportions, histogram.edges, fill=True, alpha=0.55, color=colour, label=label)
    axes.set_yscale("log", nonpositive="clip")
    axes.minorticks_off()
    axes.yaxis.set_major_formatter(PERCENT_FORMATTER)
    axes.legend()
    return figure


def draw_sweeps(sweeps: Sequence[SweepResult], system_names: Sequence[str]) -> Figure:
    """Draw the sweeps of one parameter, each in the style of its recipe's index in `system_names`."""
    parameter = sweeps[0].parameter
    figure, axes = _create_chart(f"Rank-1 by {parameter}", parameter, "rank-1 identification rate")
    values = [result.parameters[parameter] for sweep in sweeps for result in sweep.results]
    categories = [] if all(map(is_number, values)) else list(dict.fromkeys(map(str, values)))
    for sweep_index, sweep in enumerate(sweeps):
        name = sweep.results[0].name
        rates = {result.parameters[parameter]: result.cmc[0] for result in sweep.results}
        if categories:
            offset = CATEGORY_WIDTH * ((sweep_index + 0.5) / len(sweeps) - 0.5)
            x = [categories.index(str(value)) + offset for value in rates]
            _plot_separate_rates(axes, x, list(rates.values()), name, system_names.index(name))
        else:
            x = sorted(rates)
            _plot_rates(axes, x, [rates[value] for value in x], name, system_names.index(name))
    if categories:
        axes.set_xticks(range(len(categories)), list(map(_format_label, categories)))
        axes.set_xlim(-0.5, len(categories) - 0.5)
        axes.grid(False, axis="x")
    elif all(type(value) is int for value in values):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend()
    return figure


def _create_chart(title: str, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(FIGURE_SIZE_INCHES, layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label)
    axes.set_title(_format_label(title), loc="left", weight="bold")
    axes.yaxis.set_major_formatter(PERCENT_FORMATTER)
    return figure, axes


def _plot_rates(axes: Axes, x: Sequence[float], rates: Sequence[Rate], label: str, system_index: int) -> None:
    """Plot `rates`, if there are any, as a line with their confidence intervals as a band."""
    if not rates:
        return
    style = _get_system_style(label, system_index)
    axes.plot(x, [rate.proportion for rate in rates], markersize=3, linewidth=1.2, **style)
    lower_bounds, upper_bounds = [rate.lower_bound for rate in rates], [rate.upper_bound for rate in rates]
    axes.fill_between(x, lower_bounds, upper_bounds, color=style["color"], alpha=0.1, linewidth=0)


def _plot_separate_rates(
    axes: Axes, x: Sequence[float], rates: Sequence[Rate], label: str, system_index: int
) -> None:
    """Plot `rates` as points with error bars. A line would suggest values between the categories."""
    errors = [[rate.proportion - rate.lower_bound, rate.upper_bound - rate.proportion] for rate in rates]
    style = _get_system_style(label, system_index)
    proportions = [rate.proportion for rate in rates]
    axes.errorbar(x, proportions, np.transpose(errors), linestyle="none", capsize=3, markersize=5, **style)


def _get_system_style(label: str, index: int) -> dict[str, Any]:
    """The markers tell the systems apart in greyscale."""
    return {"label": _format_label(label), "color": f"C{index}", "marker": MARKERS[index % len(MARKERS)]}


def _format_label(text: str) -> str:
    """Escape `text` and keep its end: a model is named by its path, which may be wider than the chart."""
    text = escape_controls(text)
    text = f" {text}" if text.startswith("_") else text  # a legend would omit it
    return text if len(text) <= MAX_LABEL_LENGTH else f"…{text[1 - MAX_LABEL_LENGTH :]}"


def _set_log_scales(axes: Axes) -> None:
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(numticks=6))  # more labels such as 0.0001% would touch
    axes.set_yscale("symlog", linthresh=1e-3, linscale=0.4)  # unlike log, it can show a rate of 0
    axes.set_ylim(-1e-4, 1.1)
    axes.minorticks_off()  # they take most of the time to draw
    axes.yaxis.set_major_formatter(PERCENT_FORMATTER)
    axes.xaxis.set_major_formatter(PERCENT_FORMATTER)
