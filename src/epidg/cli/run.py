"""The command line that `epidg run` gives to Snakemake."""

import json
import os
from collections.abc import Sequence
from itertools import takewhile

from epidg import project
from epidg.errors import UserError


def for_snakemake(
    arguments: list[str], changes: Sequence[str] = (), part: project.Part | None = None
) -> list[str]:
    """Turn the arguments of `epidg run` into Snakemake's targets and flags."""
    names = list(takewhile(lambda word: not word.startswith("-"), arguments))
    flags = arguments[len(names) :]
    studies = project.study_files()
    names += [word for word in flags if word in studies]  # `epidg run -n vlcs`
    flags = [word for word in flags if word not in studies]
    targets = [str(project.RESULTS / project.study_name(name) / "table.md") for name in names]
    sized = any(flag.startswith(("-c", "--cores", "-j", "--jobs", "--profile")) for flag in flags)
    if not (sized or os.environ.get("SNAKEMAKE_PROFILE")):
        flags = ["--cores", "all", *flags]
    settings = []
    if changes:
        if not names:
            raise UserError(
                "--set changes a study's setting. Name the study: epidg run STUDY --set ..."
            )
        settings.append(f"set={json.dumps(dict.fromkeys(map(project.study_name, names), changes))}")
    if part and part.changed():
        if not names:
            raise UserError(
                "--method, --target and --seed choose a part of a study. Name the study: "
                "epidg run STUDY --method ..."
            )
        settings.append(f"part={json.dumps(part.changed())}")
    if settings:
        given = [place for place, flag in enumerate(flags) if flag in ("--config", "-C")]
        if given:  # a second `--config` would replace the first
            flags[given[-1] + 1 : given[-1] + 1] = settings
        else:
            flags += ["--config", *settings]
    if targets:
        targets.append(str(project.PAGE))
    return [*targets, *flags]
