"""The Episodic paper's Figures 5 and 6, and the MetaCNN supplement's Figures 1 and 2."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from epidg.core.files import Json
from epidg.data.samples import name_key
from epidg.evaluation.routing import PATHS
from epidg.methods.metacnn import MetaCNNSettings
from epidg.report.figures.canvas import Canvas, figure
from epidg.report.results import Results
from epidg.report.tables.rows import summary_of

_ROUTES = {
    "extractor": "Shared extractor, another source's classifier",
    "classifier": "Another source's extractor, shared classifier",
}


def routing_data(results: Results) -> pd.DataFrame:
    settings = results.study.settings.figures.routing
    rows = []
    for evaluation, score in results.planned("routing"):
        for route in score["routes"] if score else ():
            run = getattr(settings, route["model"]), "+".join(evaluation.run.sources)
            keys = *run, evaluation.run.seed, route["data"], route["through"]
            rows += [(*keys, path, route[path]) for path in PATHS]
    columns = ["method", "sources", "seed", "data", "through", "shared", "accuracy"]
    return pd.DataFrame(rows, columns=columns)


@figure(
    "After the Episodic paper's Figure 5: each source's validation data through another "
    "source's modules, with the standard error over seeds. The baseline borrows the episodic "
    "run's modules, which it never met: without pretrained weights it has no reason to beat "
    "chance.",
    routing_data,
)
def routing(results: Results, canvas: Canvas) -> None:
    settings, splits = results.study.settings.figures.routing, results.plan.splits
    assert settings
    wanted = (s for s in splits if name_key(settings.without) in map(name_key, splits[s]))
    sources, data = next(wanted, next(iter(splits))), routing_data(results)
    for path, of_path in data[data.sources == "+".join(sources)].groupby("shared", sort=False):
        x = f"Data → module, without {', '.join(splits[sources])}"
        axes = canvas.panel(_ROUTES[str(path)], x, "Accuracy (%)")
        for side, label in ((-0.2, settings.baseline), (0.2, settings.episodic)):
            by_pair = of_path[of_path.method == label].groupby(["data", "through"]).accuracy
            places, colour = np.arange(by_pair.ngroups), canvas.style(label)["color"]
            axes.bar(places + side, by_pair.mean(), 0.4, yerr=by_pair.sem().fillna(0), color=colour)
        axes.set_xticks(places, [f"{i:.8} → {j:.8}" for i, j in by_pair.mean().index], rotation=90)
        axes.grid(axis="x", visible=False)


def weight_noise_data(results: Results) -> pd.DataFrame:
    rows = []
    for e, score in results.planned("weight_noise"):
        for level, draws in zip(score["levels"], score["accuracies"], strict=True) if score else ():
            rows += [(e.spec.label, e.target, e.run.seed, level, *one) for one in enumerate(draws)]
    return pd.DataFrame(rows, columns=["method", "target", "seed", "level", "draw", "accuracy"])


@figure(
    "After the Episodic paper's Figure 6: target accuracy under Gaussian noise on the weights, "
    "averaged over draws, with the standard error over seeds.",
    weight_noise_data,
)
def weight_noise(results: Results, canvas: Canvas) -> None:
    settings = results.study.settings.figures.weight_noise
    unit = "× weights' s.d." if settings and settings.relative else "s.d."
    by_target = list(weight_noise_data(results).groupby("target", sort=False))
    for target, of_target in canvas.first(by_target, 8, "targets"):
        axes = canvas.panel(str(target), f"Noise ({unit})", "Target accuracy (%)")
        for label, own in of_target.groupby("method", sort=False):
            by_level = own.groupby(["level", "seed"]).accuracy.mean().groupby("level")
            mean, error = by_level.mean(), by_level.sem().fillna(0)
            axes.errorbar(mean.index, mean, error, **canvas.style(str(label)))


def selected_data(results: Results) -> pd.DataFrame:
    asked = results.study.settings.figures.selected
    assert asked
    accuracies = summary_of(results, "accuracy").dropna()
    rows = [
        (label, _selected(results, label), seed, accuracy)
        for label in filter(None, [*asked.methods, asked.baseline])
        for seed, accuracy in accuracies[accuracies.column == label].set_index("seed")[0].items()
    ]
    return pd.DataFrame(rows, columns=["method", "selected", "seed", "accuracy"])


@figure(
    "After the MetaCNN supplement's Figure 1: average target accuracy against the number of "
    "atoms selected, with the standard error over seeds.",
    selected_data,
)
def selected(results: Results, canvas: Canvas) -> None:
    asked = results.study.settings.figures.selected
    assert asked
    by_method = selected_data(results).astype({"accuracy": float}).groupby("method").accuracy
    mean, error = by_method.mean(), by_method.sem().fillna(0)
    axes = canvas.panel("", "Atoms selected in each block", "Average target accuracy (%)")
    axes.plot(mean.reindex(asked.methods).to_numpy(), color="#bbbbbb")
    for place, label in enumerate(asked.methods):
        if label in mean:
            axes.errorbar(place, mean[label], error[label], **canvas.style(label))
    if asked.baseline in mean:
        level, half = mean[asked.baseline], error[asked.baseline]
        style = canvas.style(asked.baseline)
        axes.axhline(level, **style)
        axes.axhspan(level - half, level + half, color=style["color"], alpha=0.15, linewidth=0)
    axes.set_xticks(range(len(asked.methods)), [_selected(results, m) for m in asked.methods])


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


@figure(
    "After the MetaCNN supplement's Figure 2: 16 atoms of each block in the first run (an atom "
    "of a feature map is drawn as its channels, in a square), and how often atoms are selected "
    "for source validation images. The share never used is a mean over runs.",
    atoms_data,
)
def atoms(results: Results, canvas: Canvas) -> None:
    """For each block, draw each method's atoms in its first run, then how evenly they are used."""
    first: dict[str, list[Json]] = {}
    for evaluation, score in results.planned("atoms"):
        if score:
            first.setdefault(evaluation.spec.label, score["blocks"])
    for number, of_block in atoms_data(results).groupby("block"):
        unused = of_block.groupby("method", sort=False).never_selected.mean()
        blocks = {str(label): first[str(label)][int(str(number)) - 1] for label in unused.index}
        for label, block in blocks.items():
            title = f"{results.study.by_label[label].title}, block {number}"
            _draw_atoms(canvas.panel(f"{title}: {unused[label]:.0f}% never used"), block)
        axes = canvas.panel(f"Block {number}", "Atoms, by use", "Share of selections (%)")
        for label, block in blocks.items():
            shares = 100 * np.sort(block["selections"])[::-1] / max(1, sum(block["selections"]))
            axes.plot(shares, markevery=0.2, **canvas.style(label))


def _draw_atoms(axes: Axes, block: Json) -> None:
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
    axes.set_axis_off()
