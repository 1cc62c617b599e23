"""`epidg verify`: say what was checked, and name every file that fails."""

from epidg.checks.verify import Verifier
from epidg.cli.bar import progress_bar
from epidg.core.wording import plural
from epidg.errors import UserError
from epidg.plan.plan import Plan
from epidg.project import RESULTS, read_config, study_files
from epidg.records import reference


def verify_all(names: list[str], tolerance: float) -> bool:
    """Verify these studies, print each problem, and return True if there was none.

    Without names, it verifies every study that has results, and all reference runs.
    """
    config, problems = read_config(), []
    for name in reference.names():
        if (not names or name in names) and (plan := reference.plan_of(name)):
            problems += _verify_reference(plan)
    started = [name for name in study_files() if (RESULTS / name / "records").is_dir()]
    for name in names or started:
        if name in started:
            try:
                problems += _verify_study(Plan.named(name, config), tolerance)
            except UserError as error:
                problems.append(str(error))
        elif name in reference.names():
            print(f"{name}: this project has no runs of it.")
        else:
            problems.append(f"{RESULTS / name} holds no runs to verify. Type: epidg run {name}")
    problems = list(dict.fromkeys(problems))
    for problem in problems:
        print(f"Failed: {problem}")
    print(f"{plural(len(problems), 'problem')} found." if problems else "All checks passed.")
    return not problems


def _verify_reference(plan: Plan) -> list[str]:
    """Check the records of a study's reference runs, print their count, and return the problems."""
    verifier = Verifier(plan)
    verifier.check_records()
    print(f"reference/{plan.name}: checked {_records(verifier)}.")
    strays = [f"{file} is no run of {plan.study.file}." for file in verifier.unplanned]
    return verifier.problems + strays


def _verify_study(plan: Plan, tolerance: float) -> list[str]:
    """Check a study's records, models and scores, print their counts, and return the problems."""
    with progress_bar() as progress:
        verifier = Verifier(plan, progress)
        verifier.check_records()
        verifier.check_models()
        verifier.check_against_reference(tolerance)
    checked = verifier.checked
    print(
        f"{plan.name}: checked {_records(verifier)}, and the {plural(checked['models'], 'model')} "
        f"on disk. Made {plural(checked['scored again'], 'score')} again from model and data, and "
        f"compared {checked['compared']:,} with the reference."
    )
    if verifier.unplanned:
        print(
            f"  The study no longer plans {plural(len(verifier.unplanned), 'stored run')}, so only "
            "their scores' own counts were checked."
        )
    return verifier.problems


def _records(verifier: Verifier) -> str:
    """Say how many records were checked, like "the records of 3 runs and 3 scores"."""
    runs, scores = verifier.checked["runs"], verifier.checked["scores"]
    return f"the records of {plural(runs, 'run')} and {plural(scores, 'score')}"
