"""The report of `uqp evaluate`."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from uq_perception.core.metrics import reliability
from uq_perception.core.types import Array
from uq_perception.reports.pages import figure_uri, write_page


def write_evaluation(folder: Path, metrics: dict[str, Any], pictures: list[str]) -> None:
    write_page(
        folder,
        "evaluation.html",
        title=f"{metrics['task']} on {metrics['data_set']}",
        metrics=metrics,
        pictures=pictures,
    )


def reliability_uri(confidences: dict[str, Array], true: Array) -> str:
    figure = Figure((9, 4), layout="constrained")
    curve, histogram = figure.subplots(1, 2)
    curve.plot([0, 1], [0, 1], color="grey", linewidth=1)
    for name, confidence in confidences.items():
        count, promised, kept = reliability(confidence, true)
        filled = count > 0
        curve.plot(promised[filled] / count[filled], kept[filled] / count[filled], "o-", label=name)
        histogram.hist(confidence, len(count), range=(0, 1), histtype="step", linewidth=1.5)
    curve.set(xlabel="confidence", ylabel="share of boxes that are true", title="Reliability")
    histogram.set(xlabel="confidence", ylabel="boxes", title="Boxes in each bin")
    curve.legend(frameon=False)
    return figure_uri(figure)
