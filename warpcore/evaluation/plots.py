"""ROC, DET, CMC and pose plots. A band or a bar is one standard error to each side."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from warpcore.evaluation.metrics import Rate
from warpcore.evaluation.reports import Identification, Report, Verification

_DET_TICKS = np.array([0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95])


def draw(reports: Sequence[Report], folder: Path) -> None:
    """Write each plot that suits the reports, with a line for each report."""
    first = reports[0].result
    plots: dict[str, Callable[[Axes, str, Any], None]] = {}
    if isinstance(first, Verification):
        plots = {"roc": _roc, "det": _det}
    elif isinstance(first, Identification):
        plots = {"cmc": _cmc, "pose": _pose} if "pan" in first.groups else {"cmc": _cmc}
    for name, plot in plots.items():
        figure = Figure(figsize=(7, 5), layout="constrained")
        axes = figure.subplots()
        for report in reports:
            plot(axes, report.label, report.result)
        axes.set_title(reports[0].settings["protocol"])
        axes.grid(alpha=0.3)
        axes.legend()
        figure.savefig(folder / f"{name}.png", dpi=120)


def _band(axes: Axes, label: str, result: Verification, x: Any, y: Any, scale: Callable[[Any], Any]) -> None:
    error = np.sqrt(y * (1 - y) / (result.accuracy.count / 2))
    (line,) = axes.plot(scale(x), scale(y), label=f"{label} ({result.accuracy}%)")
    axes.fill_between(scale(x), scale(y - error), scale(y + error), color=line.get_color(), alpha=0.2, lw=0)


def _roc(axes: Axes, label: str, result: Verification) -> None:
    _band(
        axes, label, result, np.array(result.false_match_rates), np.array(result.true_match_rates), np.asarray
    )
    axes.set(xlabel="False match rate", ylabel="True match rate", xlim=(0, 1), ylim=(0, 1))


def _det(axes: Axes, label: str, result: Verification) -> None:
    def deviate(rates: Any) -> Any:
        return ndtri(np.clip(rates, 1e-6, 1 - 1e-6))

    _band(
        axes,
        label,
        result,
        np.array(result.false_match_rates),
        1 - np.array(result.true_match_rates),
        deviate,
    )
    ticks, names = deviate(_DET_TICKS), [f"{100 * tick:g}" for tick in _DET_TICKS]
    axes.set(xticks=ticks, xticklabels=names, xlim=ticks[[0, -1]], xlabel="False match rate (%)")
    axes.set(yticks=ticks, yticklabels=names, ylim=ticks[[0, -1]], ylabel="False non-match rate (%)")


def _bars(axes: Axes, label: str, x: Sequence[int], rates: Sequence[Rate]) -> None:
    values, errors = [100 * rate.value for rate in rates], [100 * rate.standard_error for rate in rates]
    axes.errorbar(x, values, errors, label=label, marker="o", markersize=4, capsize=3)
    if len(x) <= 20:
        axes.set_xticks(x)


def _cmc(axes: Axes, label: str, result: Identification) -> None:
    _bars(axes, label, range(1, len(result.cmc) + 1), result.cmc)
    axes.set(xlabel="Rank", ylabel="Identified (%)")


def _pose(axes: Axes, label: str, result: Identification) -> None:
    _bars(axes, label, list(map(int, result.groups["pan"])), list(result.groups["pan"].values()))
    axes.set(xlabel="Pan (degrees)", ylabel="Error (%)")
