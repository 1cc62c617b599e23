"""The subcommands and their options."""

import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from epidg import __version__, project
from epidg.cli.run import for_snakemake
from epidg.core import disk_faults
from epidg.core.threads import wait_briefly
from epidg.errors import UserError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
Studies = Annotated[list[str] | None, typer.Argument(metavar="[STUDY]...")]
Inputs = Annotated[list[Path], typer.Argument(metavar="INPUT...")]
Device = Annotated[str, typer.Option(help="auto, cuda, mps or cpu")]
Label = Annotated[str, typer.Option(help="The column of classes.")]
DomainColumn = Annotated[str, typer.Option(help="The column of sites, people or the like.")]
Changes = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, like train.lr=1e-3."),
]
Encoding = Annotated[str, typer.Option(help="The encoding of a text table, such as cp1251.")]


def main() -> None:
    """Run the `epidg` command. Print a user's mistake or a disk's fault without a traceback."""
    wait_briefly()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # it carries CSV and tables, whatever the locale
    try:
        app(prog_name="epidg")
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
    except OSError as error:
        unknown = f"{error.strerror or error}: {error.filename or 'a file'}."
        print(f"Error: {disk_faults.explain(error) or unknown}", file=sys.stderr)
        sys.exit(1)


@app.callback(invoke_without_command=True)
def options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Domain generalization, from raw data to finished tables."""
    if version:
        print(f"epidg {__version__}")
        raise typer.Exit


@app.command()
def init(directory: Path) -> None:
    """Start a project in DIRECTORY, with the stock studies."""
    from epidg.workflow.new_project import create

    create(directory)


@app.command()
def new(
    name: str,
    path: Path,
    label: Label = "",
    domain: DomainColumn = "",
    encoding: Encoding = "auto",
) -> None:
    """Look at the data in PATH, and write a study of it that is ready to run."""
    path = Path(os.path.abspath(path.expanduser()))
    _enter_project()
    from epidg.cli.new import write_study
    from epidg.plan import gitignore

    if path.exists() and project.find_root():
        gitignore.update(data=[path])
    write_study(name, path, label, domain, encoding)


@app.command()
def doctor(
    profile: Annotated[
        str, typer.Option(help="Also submit tiny jobs with this Snakemake profile, and check them.")
    ] = "",
) -> None:
    """Say whether this machine is ready: versions, device, disk, Slurm and the DVC remote."""
    _enter_project()
    from epidg.cli.doctor import examine

    raise typer.Exit(0 if examine(profile) else 1)


@app.command()
def schema() -> None:
    """Write config/study.schema.json, by which editors complete and check study files."""
    _enter_project()
    from epidg.core.files import write_text
    from epidg.core.own_code import OwnCode
    from epidg.study.json_schema import text

    write_text(project.SCHEMA, text(OwnCode()))
    print(f"Wrote {project.SCHEMA}, with this project's own methods and networks.")


@app.command(context_settings={"ignore_unknown_options": True})
def deploy(
    study: str,
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[METHOD] [SNAKEMAKE FLAG]...")
    ] = None,
    output: Annotated[Path, typer.Option("--output", "-o")] = Path("model.safetensors"),
    changes: Changes = None,
) -> None:
    """Train a study's best method, or the named one, on all its domains, and save the model."""
    output = output.resolve()
    _enter_project()
    name = project.study_name(study)
    from epidg.cli.deploy import deploy

    flags = list(arguments or [])
    method = flags.pop(0) if flags and not flags[0].startswith("-") else ""
    deploy(name, method, output, flags, changes or [])


@app.command(context_settings={"ignore_unknown_options": True})
def run(
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[STUDY]... [SNAKEMAKE FLAG]...")
    ] = None,
    changes: Changes = None,
    methods: Annotated[
        list[str] | None,
        typer.Option("--method", metavar="LABEL", help="Run only this method. Repeat for more."),
    ] = None,
    targets: Annotated[
        list[str] | None,
        typer.Option("--target", metavar="DOMAIN", help="Only this target. Repeat for more."),
    ] = None,
    seeds: Annotated[
        list[int] | None,
        typer.Option("--seed", metavar="N", help="Only this seed. Repeat for more."),
    ] = None,
) -> None:
    """Run the named studies, or else all for which this machine has the data and the speed."""
    _enter_project()
    part = project.Part(methods=methods or [], targets=targets or [], seeds=seeds or [])
    flags = for_snakemake(arguments or [], changes or [], part)
    from snakemake.cli import main as snakemake

    snakemake(flags)


@app.command()
def train(
    study: str,
    method: Annotated[str, typer.Argument(help="The method's label in the study.")],
    target: Annotated[str, typer.Option(help="By default the study's first.")] = "",
    seed: Annotated[int | None, typer.Option(help="By default the study's first.")] = None,
    source: Annotated[
        str, typer.Option(help="The source, if the target has several runs from one source each.")
    ] = "",
    trial: Annotated[int, typer.Option(help="The trial of a search, counted from 0.")] = 0,
    device: Annotated[str, typer.Option(help="auto, cuda, mps or cpu")] = "",
    threads: Annotated[
        int | None, typer.Option(min=1, help="CPU threads for a large network.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Train a finished run again.")] = False,
    changes: Changes = None,
) -> None:
    """Train and score one run in this process, without Snakemake."""
    _enter_project()
    name = project.study_name(study)
    from epidg.cli.train import train_one
    from epidg.records.one_run import Choice

    train_one(
        name, Choice(method, target, source, seed, trial), device, threads, force, changes or []
    )


@app.command()
def status(
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
) -> None:
    """Show what is done, running, failed or left out, and why."""
    _enter_project()
    from epidg.cli.status import show

    show(as_json)


@app.command()
def check(
    study: Annotated[str, typer.Argument(metavar="STUDY|FILE.py")],
    estimate: Annotated[bool, typer.Option(help="Time a few steps of each method.")] = True,
    changes: Changes = None,
) -> None:
    """Check a study, its data and your own methods, without running it or downloading anything."""
    file = Path(study).resolve()
    _enter_project()
    name = None if file.suffix == ".py" else project.study_name(study)
    from epidg.cli.check import examine, examine_file

    if name:
        examine(name, estimate, changes or [])
    elif changes:
        raise UserError("--set changes a study's setting. Name a study in place of the file.")
    else:
        examine_file(file)


@app.command()
def table(
    studies: Annotated[list[str], typer.Argument(metavar="STUDY...")],
    metric: Annotated[
        str, typer.Option(help="By default the studies' own, or accuracy if they differ.")
    ] = "",
    baseline: Annotated[str, typer.Option(help="The column to test against.")] = "",
    output: Annotated[Path | None, typer.Option("--output", "-o", help=".md, .tex or .csv")] = None,
    targets: Annotated[
        bool, typer.Option("--targets", help="Show one study's targets as columns.")
    ] = False,
    bare: Annotated[bool, typer.Option("--bare", help="Write only a LaTeX tabular.")] = False,
) -> None:
    """Print the table of methods by studies, or by targets, from the finished runs."""
    output = output and output.resolve()
    _enter_project()
    names = [project.study_name(study) for study in studies]
    from epidg.cli.table import show

    show(names, metric, baseline, output, targets, bare)


@app.command()
def predict(
    model: Path,
    inputs: Inputs,
    device: Device = "auto",
    probabilities: Annotated[
        bool, typer.Option("--probabilities", help="Add each class's probability.")
    ] = False,
    id_column: Annotated[str, typer.Option("--id", help="A column that names the rows.")] = "",
    encoding: Encoding = "auto",
) -> None:
    """Classify images or tables, or folders of them. CSV goes to standard output."""
    from epidg.cli import use

    use.predict(model, inputs, device, probabilities, id_column, encoding)


@app.command()
def evaluate(
    model: Path,
    data: Annotated[
        Path,
        typer.Argument(metavar="INPUT", help="Labelled data, in any layout that a study reads."),
    ],
    label: Label = "",
    domain: DomainColumn = "",
    device: Device = "auto",
    encoding: Encoding = "auto",
) -> None:
    """Score a model on labelled data, by domain and class. CSV goes to standard output."""
    from epidg.cli.use import evaluate

    columns = {role: name for role, name in (("label", label), ("domain", domain)) if name}
    evaluate(model, data, device, {"columns": columns, "encoding": encoding})


@app.command()
def embed(
    model: Path,
    inputs: Inputs,
    output: Annotated[Path, typer.Option("--output", "-o", help=".parquet, .csv, .npz or .npy")],
    device: Device = "auto",
) -> None:
    """Write the features that the model's classifier is given."""
    from epidg.cli import use

    use.embed(model, inputs, output, device)


@app.command()
def export(
    model: Path,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help=".pt2, .onnx or .safetensors")
    ] = None,
    features: Annotated[
        bool, typer.Option("--features", help="Output features instead of logits.")
    ] = False,
) -> None:
    """Write a program that runs without epidg, or a whole model that needs no other file."""
    from epidg.cli import use

    use.export(model, output, features)


@app.command()
def report(studies: Studies = None) -> None:
    """Make tables and figures from the runs finished so far, with the gaps marked."""
    _enter_project()
    names = [project.study_name(study) for study in studies or []]
    from epidg.cli.report import report

    report(names)


@app.command()
def verify(
    studies: Studies = None,
    tolerance: Annotated[
        float, typer.Option(min=0, help="Points by which a run may differ from the reference.")
    ] = 5,
) -> None:
    """Check results against their records, their models and the reference runs."""
    _enter_project()
    names = [project.study_name(study) for study in studies or []]
    from epidg.cli.verify import verify_all

    raise typer.Exit(0 if verify_all(names, tolerance) else 1)


@app.command()
def scoreboard(
    update: Annotated[
        Path | None, typer.Option(help="A Markdown file whose scoreboard is replaced.")
    ] = None,
) -> None:
    """Print how the reference runs compare with the published tables."""
    from epidg.report.papers.markdown import markdown, update_page

    if update:
        update_page(update)
    else:
        print(markdown())


@app.command()
def reference(
    studies: Annotated[list[str], typer.Argument(metavar="STUDY...")],
    train: Annotated[
        list[str] | None,
        typer.Option(metavar="METHOD", help="First train its runs that are not there yet."),
    ] = None,
) -> None:
    """In epidg's checkout: add these studies' finished runs to reference/."""
    _enter_project()
    names = [project.study_name(study) for study in studies]
    from epidg.cli.reference import add_all

    add_all(names, train or [])


@app.command()
def track(
    models: Annotated[
        list[Path] | None,
        typer.Argument(help="Models that hold training samples, or their folders, to track too."),
    ] = None,
    run: Annotated[bool, typer.Option("--run", help="First do what `epidg run` does.")] = False,
) -> None:
    """Give each finished model a DVC pointer, and update the files of `dvc metrics`."""
    named = [path.resolve() for path in models or []]
    _enter_project()
    if "/.dvc/tmp/exps/" in f"{Path.cwd().as_posix()}/":
        raise UserError(
            "`dvc exp run` with `--temp` or `--queue` works in a copy of the project, and would "
            "throw the trained models away. Use `dvc repro`, or `dvc exp run` without them."
        )
    from epidg.cli.track import run_for_sharing, track_all

    status = run_for_sharing(for_snakemake([])) if run else 0
    track_all(named)  # also after a failure: the other runs have finished
    raise typer.Exit(1 if status else 0)


@app.command()
def clean(
    studies: Studies = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete what is listed.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Also list runs that are kept only out of caution.")
    ] = False,
) -> None:
    """List the runs that no study plans any more."""
    _enter_project()
    from epidg.cli.clean import clean

    clean(studies or [], delete, force)


def _enter_project() -> None:
    """Change to the project's root folder, so that commands work from any folder inside it."""
    os.chdir(project.find_root() or ".")
