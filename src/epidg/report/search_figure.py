"""How much each searched setting matters."""

from matplotlib.figure import Figure

from epidg.report import searches
from epidg.report.figures import Looks, panels
from epidg.report.results import Results


def search(results: Results, looks: Looks) -> Figure:
    figure, grid, names = panels(searches.searched(results), rows=1, share_x=False)
    figure.set_figheight(3.2)
    for axes, name in zip(grid[0], names, strict=True):
        points = [
            (
                label,
                choice.runs[n].spec.value(name),
                choice.scores[n] - choice.scores[best],
                n == best,
            )
            for (label, _, _), choice in results.choices.items()
            if (space := choice.runs[0].spec.search) and name in space.space
            for best in choice.ranking[:1]
            for n in choice.ranking
        ]
        numbers = [
            x for _, x, _, _ in points if type(x) in (int, float) and isinstance(x, int | float)
        ]
        numeric = len(numbers) == len(points)
        for label, is_best in dict.fromkeys((p[0], p[3]) for p in points):
            own = [
                (x if numeric else str(x), y) for m, x, y, b in points if (m, b) == (label, is_best)
            ]
            fill = {} if is_best else {"markerfacecolor": "none", "alpha": 0.5}
            axes.plot(*zip(*own, strict=True), linestyle="", markersize=4, **looks[label], **fill)
        if numeric and numbers and 0 < 10 * min(numbers) <= max(numbers):
            axes.set_xscale("log")
        axes.set_xlabel(name)
    grid[0, 0].set_ylabel("Score on the sources,\nfrom the chosen trial's")
    looks.legend(figure, dict.fromkeys(label for label, _, _ in results.choices))
    return figure
