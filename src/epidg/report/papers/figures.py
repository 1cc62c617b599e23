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


def routing_data(results: Results) -> pd.DataFrame:
    """Return the data of the routing figure, which mixes modules of two trained networks.

    Each row has the accuracy on source `data` of a network in which the `shared` module (extractor
    or classifier) is the method's, and the other was trained on source `through` alone.
    """
    settings = results.study.settings.figures.routing
    rows = []
    for evaluation, score in results.finished("routing"):
        for route in score["routes"]:
            run = getattr(settings, route["model"]), "+".join(evaluation.run.sources)
            keys = *run, evaluation.run.seed, route["data"], route["through"]
            rows += [(*keys, path, route[path]) for path in PATHS]
    columns = ["method", "sources", "seed", "data", "through", "shared", "accuracy"]
    return pd.DataFrame(rows, columns=columns)


@figure(
    "The accuracy when one source's validation data goes through another source's module, as in "
    "the Episodic paper's Figure 5. In “a → b”, the data is a's, and the module that is not shared "
    "was trained on b alone. The baseline has no such modules, so it borrows those of the episodic "
    "run. Without pretrained weights, it cannot be expected to beat chance. Error bars show the "
    "standard error over seeds.",
    routing_data,
)
def routing(results: Results, canvas: Canvas) -> None:
    """Draw bars that show how well a shared module works with one from a single source's network.

    There is a panel for the shared extractor and one for the shared classifier. Each compares the
    baseline's accuracy with the episodic method's, for every pair of source domains. Until the
    split that the study names has finished, the first finished split is drawn.
    """
    settings, splits = results.study.settings.figures.routing, results.plan.splits
    assert settings
    data = routing_data(results)
    finished = [sources for sources in splits if "+".join(sources) in set(data.sources)]
    if not finished:
        return
    wanted = [s for s in finished if name_key(settings.without) in map(name_key, splits[s])]
    sources = (wanted or finished)[0]
    for path, of_path in data[data.sources == "+".join(sources)].groupby("shared", sort=False):
        x = f"Accuracy (%),\nwithout {', '.join(splits[sources])}"
        axes = canvas.panel(f"Shared {path}", x)
        for side, label in ((-0.2, settings.baseline), (0.2, settings.episodic)):
            by_pair = of_path[of_path.method == label].groupby(["data", "through"]).accuracy
            places, colour = np.arange(by_pair.ngroups), canvas.style(label)["color"]
            axes.barh(places + side, by_pair.mean(), 0.4, xerr=by_pair.sem(), color=colour)
        pairs = [f"{i:.12} → {j:.12}" for i, j in by_pair.mean().index]
        axes.set_yticks(places, pairs, fontsize="small")
        axes.set(xlim=(0, 100), ylim=(len(pairs) - 0.5, -0.5))  # the first pair is at the top
        axes.grid(axis="y", visible=False)


def weight_noise_data(results: Results) -> pd.DataFrame:
    """Return the target accuracy for each level and draw of the noise on the weights."""
    rows = []
    for e, score in results.finished("weight_noise"):
        for level, draws in zip(score["levels"], score["accuracies"], strict=True):
            rows += [(e.spec.label, e.target, e.run.seed, level, *one) for one in enumerate(draws)]
    return pd.DataFrame(rows, columns=["method", "target", "seed", "level", "draw", "accuracy"])


@figure(
    "Target accuracy when Gaussian noise is added to the weights, as in the Episodic paper's "
    "Figure 6. A point is the mean of several draws, and its bar the standard error over seeds.",
    weight_noise_data,
)
def weight_noise(results: Results, canvas: Canvas) -> None:
    """Draw each method's accuracy against the level of noise, in a panel for each target."""
    settings = results.study.settings.figures.weight_noise
    unit = "× weights' s.d." if settings and settings.relative else "s.d."
    by_target = list(weight_noise_data(results).groupby("target", sort=False))
    for target, of_target in canvas.first(by_target, 8, "targets"):
        axes = canvas.panel(str(target), f"Noise ({unit})", "Target accuracy (%)")
        for label, of_method in of_target.groupby("method", sort=False):
            by_level = of_method.groupby(["level", "seed"]).accuracy.mean().groupby("level")
            mean, error = by_level.mean(), by_level.sem()
            axes.errorbar(mean.index, mean, error, **canvas.style(str(label)))


def selected_data(results: Results) -> pd.DataFrame:
    """Return each method's average accuracy by seed, with the number of atoms that it selects."""
    asked = results.study.settings.figures.selected
    assert asked
    accuracies = summary_of(results, "accuracy").dropna()
    rows = [
        (label, _atoms_selected(results, label), seed, accuracy)
        for label in filter(None, [*asked.methods, asked.baseline])
        for seed, accuracy in accuracies[accuracies.column == label].set_index("seed")[0].items()
    ]
    return pd.DataFrame(rows, columns=["method", "selected", "seed", "accuracy"])


@figure(
    "Average target accuracy against the number of selected atoms, as in the MetaCNN "
    "supplement's Figure 1. The bars show the standard error over seeds.",
    selected_data,
)
def selected(results: Results, canvas: Canvas) -> None:
    """Draw the accuracy against the number of selected atoms, with the baseline as a line."""
    asked = results.study.settings.figures.selected
    assert asked
    by_method = selected_data(results).astype({"accuracy": float}).groupby("method").accuracy
    mean, error = by_method.mean(), by_method.sem()
    axes = canvas.panel("", "Atoms selected in each block", "Average target accuracy (%)")
    axes.plot(mean.reindex(asked.methods).to_numpy(), color="#bbbbbb")
    for place, label in enumerate(asked.methods):
        if label in mean:
            axes.errorbar(place, mean[label], error[label], **canvas.style(label))
    if asked.baseline in mean:
        level, half = mean[asked.baseline], error.fillna(0)[asked.baseline]
        style = canvas.style(asked.baseline)
        axes.axhline(level, **style)
        axes.axhspan(level - half, level + half, color=style["color"], alpha=0.15, linewidth=0)
    axes.set_xticks(range(len(asked.methods)), [_atoms_selected(results, m) for m in asked.methods])


def _atoms_selected(results: Results, label: str) -> str:
    """Write how many atoms a method selects in each of its blocks, like `4 / 8`."""
    settings = results.study.by_label[label].settings
    if not isinstance(settings, MetaCNNSettings):
        return "no block"
    return " / ".join(str(settings.block(n)["selected"]) for n in range(len(settings.after)))


def atoms_data(results: Results) -> pd.DataFrame:
    """Return the percentages of each block's atoms that are never selected and never trained."""
    shares = ["never_selected", "never_trained"]
    rows = [
        (e.spec.label, "+".join(e.run.sources), e.run.seed, number, *map(block.get, shares))
        for e, score in results.finished("atoms")
        for number, block in enumerate(score["blocks"], 1)
    ]
    return pd.DataFrame(rows, columns=["method", "sources", "seed", "block", *shares])


@figure(
    "16 atoms of each block of the first run, as in the MetaCNN supplement's Figure 2. Each small "
    "square shows the channels of one atom. The curves show how often the atoms are selected for "
    "the sources' validation images. The share that is never used is a mean over all runs.",
    atoms_data,
)
def atoms(results: Results, canvas: Canvas) -> None:
    """For each block, draw each method's atoms in its first run, then how evenly they are used."""
    first: dict[str, list[Json]] = {}
    for evaluation, score in results.finished("atoms"):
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
    """Draw a block's atoms in a grid of four by four.

    An atom of three channels is a colour picture. Any other has its channels laid out in a square.
    """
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
