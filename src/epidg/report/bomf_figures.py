"""The MetaCNN supplement's Figures 1 and 2, drawn from the records."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from epidg.core.files import Json
from epidg.methods.metacnn import MetaCNNSettings
from epidg.report.figures import Looks
from epidg.report.results import Results
from epidg.report.rows import summary_of


def selected_data(results: Results) -> pd.DataFrame:
    asked = results.study.settings.figures.selected
    assert asked
    accuracies = summary_of(results, "accuracy")
    rows = [
        (label, _selected(results, label), seed, accuracy)
        for label in filter(None, [*asked.methods, asked.baseline])
        for seed, accuracy in accuracies[label].by_seed.items()
    ]
    return pd.DataFrame(rows, columns=["method", "selected", "seed", "accuracy"])


def selected(results: Results, looks: Looks) -> Figure:
    asked = results.study.settings.figures.selected
    assert asked
    by_method = selected_data(results).astype({"accuracy": float}).groupby("method").accuracy
    mean, error = by_method.mean(), by_method.sem().fillna(0)
    figure = Figure(figsize=(6, 3.2))
    axes, places = figure.subplots(), range(len(asked.methods))
    ours, spread = mean.reindex(asked.methods), error.reindex(asked.methods)
    axes.errorbar(places, ours, spread, capsize=2, label="MetaCNN", **looks[asked.methods[0]])
    if asked.baseline in mean:
        level, half, look = mean[asked.baseline], error[asked.baseline], looks[asked.baseline]
        title = results.study.by_label[asked.baseline].title
        axes.axhline(level, color=look["color"], linestyle="--", label=title)
        axes.axhspan(level - half, level + half, color=look["color"], alpha=0.15, linewidth=0)
    axes.set_xticks(places, [_selected(results, label) for label in asked.methods])
    axes.set(xlabel="Atoms selected in each block", ylabel="Average target accuracy (%)")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def _selected(results: Results, label: str) -> str:
    settings = results.study.by_label[label].settings
    if not isinstance(settings, MetaCNNSettings):
        return "no block"
    return " / ".join(str(settings.block(n)["selected"]) for n in range(len(settings.after)))


def atoms_data(results: Results) -> pd.DataFrame:
    shares = ["never_selected", "never_trained"]
    rows = [
        (e.spec.label, "+".join(e.run.sources), e.run.seed, number, *map(block.get, shares))
        for e, score in results.planned("atoms")
        for number, block in enumerate(score["blocks"] if score else (), 1)
    ]
    return pd.DataFrame(rows, columns=["method", "sources", "seed", "block", *shares])


def atoms(results: Results, looks: Looks) -> Figure:
    """A row for each block: each method's atoms in its first run, then how evenly they are used."""
    first: dict[str, list[Json]] = {}
    for evaluation, score in results.planned("atoms"):
        if score:
            first.setdefault(evaluation.spec.label, score["blocks"])
    unused = atoms_data(results).groupby(["method", "block"]).never_selected.mean()
    rows = max(map(len, first.values()), default=1)
    figure = Figure(figsize=(2.6 * len(first) + 3, 0.4 + 2.7 * rows))
    grid = figure.subplots(rows, len(first) + 1, squeeze=False)
    for axes in grid[:, :-1].flat:
        axes.set_axis_off()
    for place, (label, blocks) in enumerate(first.items()):
        for row, block in enumerate(blocks):
            title = f"{results.study.by_label[label].title}, block {row + 1}"
            grid[row, place].set_title(f"{title}\n{unused[label, row + 1]:.0f}% never used")
            _tiles(grid[row, place], block)
            shares = 100 * np.sort(block["selections"])[::-1] / max(1, sum(block["selections"]))
            grid[row, -1].plot(shares, **looks[label] | {"marker": ""})
            grid[row, -1].set(xlabel="Atoms, by use", ylabel="Share of selections (%)")
    if first:
        looks.legend(figure, first)
    return figure


def _tiles(axes: Axes, block: Json) -> None:
    """Atoms of pixels are pictures. Others are their channels' windows, laid out in a square."""
    channels, window = block["channels"], block["window"]
    for number, text in enumerate(block["atoms"]):
        atom = np.array(text.split(), float).reshape(channels, window, window)
        atom /= np.abs(atom).max() or 1
        if channels == 3:
            picture = (atom.transpose(1, 2, 0) + 1) / 2
        else:
            side = math.ceil(math.sqrt(channels))
            padded = np.pad(atom, [(0, side**2 - channels), (0, 0), (0, 0)])
            picture = np.block([list(row) for row in padded.reshape(side, side, window, window)])
        x, y = number % 4, number // 4
        axes.imshow(picture, "RdBu_r", vmin=-1, vmax=1, extent=(x, x + 0.92, y + 0.92, y))
    axes.set(xlim=(0, 4), ylim=(4, 0))
