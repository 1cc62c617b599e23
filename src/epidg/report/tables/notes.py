"""The notes under a table: how each method differs from the study, and what the figures hide."""

from collections import defaultdict

from epidg.core.files import Json
from epidg.core.wording import join_truncated, join_with_and, plural, setting_text
from epidg.report.results import Results
from epidg.report.tables import gaps
from epidg.report.tables.captions import describe
from epidg.study.specs import MethodSpec


def notes(results: Results, labels: list[str]) -> list[str]:
    """Return the notes under a table of these methods: on each method, the data and the runs."""
    specs = [results.study.by_label[label] for label in labels]
    lines = [_about_method(results, spec) for spec in specs]
    lines += dict.fromkeys(spec.kind.remark for spec in specs)
    lines += [_without_control(specs), *_about_data(results), *_about_runs(results)]
    return [line for line in lines if line]


def _about_method(results: Results, spec: MethodSpec) -> str:
    """Say in a sentence how a method's settings differ from the study's, or nothing."""
    study = results.study
    if spec.kind.is_untrained:
        return f"{spec.title} uses the network's features as they were before any training."
    differing, parts = _own_settings(spec), []
    compared = {"train": (spec.train, study.train), "network": (spec.network, study.network)}
    # The caption's network does not describe a method that only takes its features.
    takes_features = spec.network.frozen and not spec.trains_network
    if spec.is_affected_by("network.name") and (
        takes_features or (spec.trains_network and type(spec.network) is not type(study.network))
    ):
        images, has_top = results.plan.data.kind == "images", spec.kind.needs_rows
        parts.append(f"network {describe(spec.network, images, not has_top)}")
        compared["network"] = spec.network, spec.network.model_copy(update={"scaling": "standard"})
    for part, (of_method, of_study) in compared.items():
        usual = of_study.model_dump()
        for key, value in of_method.model_dump().items():
            if value != usual.get(key, value) and spec.is_affected_by(f"{part}.{key}"):
                differing[key] = value
    space = spec.search.space if spec.search else {}
    fixed = [key for key in differing if not {key, f"train.{key}", f"network.{key}"} & space.keys()]
    parts += [f"{key} {setting_text(differing[key])}" for key in fixed]
    if space:
        parts.append(f"a search for {join_with_and(space, len(space))}")
    if spec.settings_from:
        other = study.by_label[spec.settings_from].title
        parts.append(f"its other settings as the search chose them for {other}")
    if spec.member and spec.member.search:
        trials = len(study.trials(spec.member, study.settings.seeds[0]))
        varied = ", ".join(spec.member.search.space)
        parts.append(f"{trials} runs of {spec.member.title} that differ in {varied}")
    if spec.label == spec.method and not (spec.kind.code or spec.kind.is_domainbed):
        return f"{spec.title} is run with {', '.join(parts)}." if parts else ""
    what = (
        f"this project's {spec.kind.code.file}" if spec.kind.code else f"the method {spec.method}"
    )
    what = f"the DomainBed checkout's {spec.kind.title}" if spec.kind.is_domainbed else what
    return f"{spec.title} is {what}" + (f" with {', '.join(parts)}." if parts else ".")


def _own_settings(spec: MethodSpec) -> Json:
    """Return the settings of a method that are worth naming, which are those that it changes.

    Some methods ask that their defaults are named too.
    """
    if spec.settings.shows_defaults:
        return {key: value for key, value in spec.settings.model_dump().items() if value}
    if spec.kind.is_domainbed:
        hparams = {f"hparams.{k}": v for k, v in spec.settings.model_dump()["hparams"].items()}
        return hparams | spec.settings.changed("algorithm", "hparams", "all_hparams")
    changed = spec.settings.changed()
    return {key: value for key, value in changed.items() if (key, value) != ("pretrain_steps", 0)}


def _without_control(specs: list[MethodSpec]) -> str:
    """Return a warning if a method that adds blocks to the network, like MetaCNN, has no control.

    A control is a method with the same network and training settings, but without the blocks.
    Return "" if none is missing.
    """
    plain = [(c.network, c.train) for c in specs if c.kind.is_plain_training]
    alone = [c.title for c in specs if c.kind.adds_blocks and (c.network, c.train) not in plain]
    if not alone:
        return ""
    return (
        f"No method has the network and recipe of {join_truncated(alone)} without the block, so "
        "this table cannot say what the block adds. To find out, add the method erm with them."
    )


def _about_data(results: Results) -> list[str]:
    """Note skipped samples, classes that no source has, and runs on differing copies of data."""
    lines = list(
        dict.fromkeys(r for metadata in results.domains.values() for r in metadata["remarks"])
    )
    for domain, metadata in results.domains.items():
        if skipped := len(metadata["skipped"]):
            what = results.plan.data.sample_kind.unusable
            lines.append(f"Skipped in {domain}: {plural(skipped, what)}.")
    unseen = {e.target: score["unseen_class_samples"] for e, score in results.scored}
    lines += [
        f"Counted as errors in {target}: {plural(number, 'sample')} of classes in no source."
        for target, number in unseen.items()
        if number
    ]
    # A benchmark's name stands for its content, so check that every machine read the same.
    contents = defaultdict(set)
    for evaluation, score in results.scored:
        size = evaluation.run.spec.network.framing, results.plan.data_seed(evaluation.run.seed)
        contents[evaluation.target, size].add(score["sha256"])
        for source, data in results.runs[evaluation.run.id]["data"].items():
            contents[source, size].add(data["sha256"])
    if mixed := sorted({domain for (domain, _), digests in contents.items() if len(digests) > 1}):
        lines.append(f"Mixes runs on copies of the data that differ, in {join_truncated(mixed)}.")
    return lines


def _about_runs(results: Results) -> list[str]:
    """Note the devices that were used, and the runs that failed or are still waiting."""
    lines = []
    if not results.study.protocol.has_target:
        first = results.study.settings.seeds[0]
        models = {e.spec.title: e.run for e in results.chosen() if e.run.seed == first}
        lines += [f"{name}'s model: {results.records.weights(run)}" for name, run in models.items()]
    # A method that fits once takes no steps, so its precision is not another choice of the same.
    stepped = [run for run in results.runs.values() if run.get("curve")] or results.runs.values()
    if kinds := sorted({f"{run['device']} in {run['precision']}" for run in stepped}):
        lines.append(f"{'Mixes runs' if len(kinds) > 1 else 'Trained'} on {' and '.join(kinds)}.")
    if bounded := sum(not score["without_each_block"] for _, score in results.scored):
        lines.append(
            f"The tests are too cautious for {plural(bounded, 'score')} of an earlier release. "
            f"To sharpen them: epidg run {results.plan.name} --forcerun evaluate"
        )
    lines += gaps.failures(results)
    if waiting := sum(not (outcome.score or outcome.failure) for outcome in results.outcomes):
        total = plural(len(results.outcomes), "evaluation")
        lines.append(f"Not run yet: {waiting:,} of {total}. {gaps.missing(results)}".strip())
    return lines
