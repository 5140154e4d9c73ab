"""A simulation's learning curve as a picture."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from active_learning.simulation import Point


def plot_curve(curve: Sequence[Point], path: Path) -> None:
    """The file's ending decides the format."""
    figure = Figure(figsize=(7, 4.2), dpi=150, layout="constrained")
    axes = figure.subplots()
    labels = [point.labels for point in curve]
    axes.plot(labels, [point.accuracy for point in curve], "o-", color="#1f5fbf", label="labelproof's queue")
    axes.plot(labels, [point.random_accuracy for point in curve], "s--", color="#777777", label="Random order")
    axes.set(xlabel="Labels trained on", ylabel="Test accuracy", xlim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda share, _: f"{round(100 * share, 2):g}%")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(path)
