"""Write a study's results, tables and figures."""

import pandas as pd

from epidg.core.files import atomic, write_text
from epidg.core.text import csv_of, slug
from epidg.report import claims, listings, places, searches, stamps
from epidg.report.answer import Answer
from epidg.report.contents import all_tables
from epidg.report.figures import canvas, figures_of
from epidg.report.html import mistakes
from epidg.report.html.rendering import with_formulas
from epidg.report.results import Results
from epidg.report.tables import formats


def write(results: Results) -> None:
    """Write every table, listing and figure of a study into its folder, and delete the old ones."""
    plan, tables, texts = results.plan, all_tables(results), {}
    stamps.discard(plan)  # a table that the study no longer asks for would keep its old numbers
    for stem, table in tables.items():
        label = slug(plan.name) + stem.removeprefix("table")
        texts[f"{stem}.csv"] = formats.table_csv(table)
        texts[f"{stem}.tex"] = formats.latex(table, label)
        texts[f"{stem}.paper.tex"] = formats.latex(table.with_methods_in_rows(), label)
        texts[f"{stem}.md"] = formats.markdown(table)
    answer = Answer(results, tables["table"])
    frames = {
        "results": listings.all_scores(results),
        "comparisons": answer.comparisons(),
        "per_class": _with_titles(listings.per_class(results), results),
        "confusion": _with_titles(listings.confusion(results), results),
    }
    if judged := claims.verdicts(results):
        frames["claims"] = claims.listing(judged)
        texts["claims.md"] = claims.markdown(judged, results.titles)
    if results.choices:
        frames["trials"] = searches.trials(results)
        grid = [
            [formats.markdown_text(cell, results.titles) for cell in line]
            for line in searches.chosen(results)
        ]
        texts["search.md"] = (
            f"# The search\n\n{formats.markdown_grid(grid)}\n\n{searches.EXPLANATION}\n"
        )
    data = places.unchanged_data(plan)
    places_of_rows, categories = places.of_rows(plan, data), places.categories(plan, data)
    if len(places_of_rows):
        frames[places.FILE] = places_of_rows
    if page := mistakes.page(answer, places_of_rows, categories):
        texts[mistakes.FILE] = with_formulas(page, results.titles)
    parquet_files = {"results.parquet": frames["results"]}
    if len(categories):
        parquet_files[f"{places.CATEGORIES_FILE}.parquet"] = categories
    for name, frame in parquet_files.items():
        with atomic(plan.folder / name) as partial:
            frame.to_parquet(partial, index=False)
    files = list(parquet_files)
    for name, kind in figures_of(results).items():
        canvas.save(kind.draw, results, plan.folder / "figures" / name)
        files += [f"figures/{name}.png", f"figures/{name}.pdf"]
        if kind.data:
            frames[f"figures/{name}"] = kind.data(results)
    texts |= {f"{name}.csv": _csv(frame) for name, frame in frames.items()}
    for name, text in texts.items():
        write_text(plan.folder / name, text)
    stamps.record(results, [*files, *texts])


def _with_titles(frame: pd.DataFrame, results: Results) -> pd.DataFrame:
    """Add the column `title`, which names each row's method as the page does."""
    titles = {column.key: column.title for column in results.plan.columns}
    return frame.assign(title=frame.method.map(titles))


def _csv(frame: pd.DataFrame) -> str:
    """Write a frame as CSV, with empty cells for missing values and no live formula."""
    rows = frame.astype(object).where(frame.notna(), None).itertuples(index=False)
    return csv_of(list(frame.columns), rows)
