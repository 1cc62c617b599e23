"""Ours beside theirs, and the verdicts."""

import shutil
import subprocess
from pathlib import Path
from statistics import fmean

import pytest
import scipy.stats
from helpers import made_up_run, plan_of, put, steady_score

from epidg.plan.departures import departures
from epidg.records.records import TRAINING, Records
from epidg.report.claims import Verdict, verdicts
from epidg.report.results import Results
from epidg.report.statistics import Comparison, Noise
from epidg.report.tables import formats
from epidg.report.tables.results_table import make_table
from epidg.settings import keyword
from epidg.study.papers import published_tables


def recorded(name, accuracy, device="cpu", precision="float32"):
    """A stock study's results, with made-up records in place of days of training."""
    plan = plan_of(name)
    run = made_up_run(device=device, precision=precision)
    for evaluation in plan.evaluations:
        if (value := accuracy(evaluation)) is not None:
            Records(plan).write(evaluation.run, TRAINING, run)
            score = steady_score(value) | {"part": "val"}
            Records(plan).write(evaluation.run, evaluation.name, score)
    return Results(plan)


def made_up(evaluation):
    gains = {
        "agg": 0,
        "epi_fcr": 2 + 0.1 * evaluation.run.seed,
        "dann": 5,
        "mldg": 3 * evaluation.run.seed,
    }
    gain = gains.get(evaluation.spec.label)
    return None if gain is None else 70 + len(evaluation.target) + evaluation.run.seed + gain


def edit(name, old, new):
    file = Path(f"config/studies/{name}.yaml")
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_the_published_averages_match_their_columns_but_for_the_papers_one_slip():
    slips = [
        (name, spec)
        for name, (_, table) in published_tables().items()
        for spec, (*values, printed) in table.columns.items()
        if None not in (*values, printed)
        and name != "metacnn/table1"
        and abs(fmean(values) - printed) > 0.076
    ]
    assert slips == [("episodic/table1", "d_mtae")]


def test_each_stock_study_has_every_method_of_its_table_at_the_papers_settings(stock_project):
    for name, (_, table) in published_tables().items():
        plan = plan_of(table.study)
        [entry] = [e for e in plan.study.settings.tables.values() if e.published == name]
        shown = {
            keyword(h.key): h
            for h in plan.columns
            if h.spec.label in (entry.methods or plan.study.by_label)
        }
        if entry.cost:
            continue
        claimed = {
            key for claim in table.claims for a, rest in claim.beats.items() for key in (a, *rest)
        }
        assert shown.keys() >= table.columns.keys()
        assert {column.key for column in plan.columns} >= claimed
        assert {t for targets in plan.splits.values() for t in targets} == set(table.targets)
        for key in table.columns:
            unavoidable = table.departure or table.by_column.get(key, table).departure
            assert departures(plan, shown[key].spec, table) == [unavoidable] * bool(unavoidable)


def test_the_difference_is_shown_only_under_the_papers_protocol(stock_project):
    table = make_table(recorded("pacs_resnet18", made_up))
    photo = table.rows[2].cells[0]
    assert (str(photo), photo.quotation) == ("76.0 ± 0.6", "94.4 (-18.4)")
    assert "quoted are from Table 4 of Li et al. 2019" in table.caption
    assert "not the paper's" not in table.caption
    assert "*79.1 (-0.6)*" in formats.markdown(table)

    edit("pacs_resnet18", "steps: 3001", "steps: 1000")
    results = recorded("pacs_resnet18", made_up)
    table = make_table(results)
    assert table.rows[2].cells[0].quotation == "94.4"
    assert "not the paper's protocol (steps 1000, not 3001)" in table.caption
    assert "steps 1000, not 3001" in verdicts(results)[0].caveat


@pytest.mark.parametrize(
    ("device", "precision", "named"),
    [("cpu", "bfloat16", "in bfloat16"), ("cuda", "float32", "with TF32 convolutions")],
)
def test_arithmetic_below_float32_is_named(stock_project, device, precision, named):
    results = recorded("pacs_resnet18", made_up, device, precision)
    assert named in make_table(results).caption
    assert named in verdicts(results)[0].caveat
    assert "float32" not in make_table(recorded("pacs_resnet18", made_up)).caption


def test_an_average_of_some_targets_is_not_set_beside_the_papers(stock_project):
    edit("pacs_resnet18", "\nseeds:", "\ntargets: [photo]\nseeds:")
    photo, average = make_table(recorded("pacs_resnet18", made_up)).rows
    assert any(cell.quoted for cell in photo.cells)
    assert not any(cell.quoted for cell in average.cells)


def test_the_decathlon_table_scores_each_seed(stock_project):
    _, published = published_tables()["episodic/table7"]
    printed = dict(zip(published.targets, published.columns["pretrained"], strict=False))
    row = make_table(recorded("decathlon", lambda evaluation: printed[evaluation.target])).rows[-1]
    assert (row.name, str(row.cells[0]), row.cells[0].quotation) == (
        "VD score",
        "185 ± 0",
        "185 (+0)",
    )


@pytest.mark.parametrize(
    ("differences", "verdict"),
    [
        ([1, 2], "supported"),
        ([1, -2], "contradicted"),
        ([1, 0.1], "inconclusive"),
        ([1, None], "inconclusive"),
        ([0], "inconclusive"),
        ([None, None], "not run"),
    ],
)
def test_a_claim_needs_all_its_comparisons(differences, verdict):
    tests = [
        None if gain is None else Comparison(gain, 3, (Noise(0.1, 2),)) for gain in differences
    ]
    assert Verdict("", dict(enumerate(tests))).verdict == verdict


def test_a_claim_with_one_seed_says_that_it_has_no_interval():
    assert Verdict("B wins", {"B − A": Comparison(23.1, seeds=1)}).sentence == (
        "“B wins” is inconclusive: with 1 seed, the difference is +23.1 [no interval] for B − A."
    )


def test_the_papers_claims_get_the_tables_test_and_name_untuned_competitors(stock_project):
    results = recorded("pacs_resnet18", made_up)
    agg, competitors, repurposed, batch_norm = verdicts(results)
    [test] = agg.comparisons.values()
    level = 1 - 0.05 / (len(results.study.specs) - 1)
    expected = scipy.stats.ttest_1samp([2, 2.1, 2.2], 0).confidence_interval(level)
    assert (agg.verdict, agg.caveat) == ("supported", "")
    assert test.interval == pytest.approx(expected)
    table = make_table(results)
    place = [column.key for column in table.columns].index("epi_fcr")
    assert table.average.cells[place].comparison == test
    assert [verdict for *_, verdict in competitors.lines()] == [
        "contradicted",
        "inconclusive",
        "not run",
    ]
    assert competitors.caveat == "Untuned: DANN, MLDG."
    assert (repurposed.verdict, batch_norm.verdict) == ("inconclusive", "not run")


def test_a_competitor_with_given_settings_is_not_untuned_and_they_are_rounded(stock_project):
    results = recorded("colored_digits", lambda evaluation: 50.0 + evaluation.run.seed)
    assert verdicts(results)[0].caveat == ""
    assert "weight 91,257," in " ".join(make_table(results).notes)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(stock_project):
    edit("pacs_resnet18", "title: PACS, ResNet-18\n", 'note: "100% & #1 $x_[2]^{a}~ <b> \\\\ é"\n')
    tables = [
        make_table(recorded("pacs_resnet18", made_up)),
        make_table(recorded("decathlon", lambda e: 50.0)),
    ]
    body = "".join(formats.latex(table, f"t_{number}") for number, table in enumerate(tables))
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    put("paper.tex", f"{start}\n{body}\\end{{document}}\n")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"], capture_output=True
    )
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-2000:]
    assert b"Overfull" not in done.stdout
