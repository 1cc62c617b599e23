"""What a reader must know to trust a table. It is written from what ran."""

from collections import defaultdict
from collections.abc import Iterable

from epidg.core.files import Json
from epidg.core.wording import join_truncated, plural
from epidg.methods.episodic import EpisodicSettings
from epidg.networks import NetworkSettings, resnet18_copy
from epidg.networks.hub import Timm
from epidg.networks.small import FromScratch
from epidg.report import searches
from epidg.report.published import is_stand_in
from epidg.report.results import Results
from epidg.runs.specs import MethodSpec
from epidg.training import metrics
from epidg.training.settings import TrainSettings

_SHOWN_FAILURES = 10


def caption(results: Results, metric: str, caveats: list[str]) -> str:
    """One sentence on what is shown, and one on all that is reduced, substituted or quoted."""
    dataset, settings = results.plan.dataset, results.study.settings
    seeds = len(settings.seeds)
    credit = f" ({dataset.credit})" if dataset.credit else ""
    spread = "mean ± standard error over" if seeds > 1 else "no standard error from"
    where = "unseen domains" if settings.protocol != "deploy" else "the validation parts"
    first = (
        f"{metrics.sentence_case(metrics.TITLES[metric])} (%){_positive(results, metric)} on "
        f"{where} of {dataset.title}{credit}; {spread} n = {plural(seeds, 'seed')}."
    )
    second = f"{metrics.sentence_case('; '.join(caveats))}." if caveats else ""
    return " ".join(filter(None, [settings.note.strip(), first, second]))


def caveats(results: Results) -> list[str]:
    plan, found = results.plan, []
    if not plan.data.account:  # a benchmark's own note, as on how it differs from its paper's
        found += [note.strip().rstrip(".") for note in plan.data.notes]
    if is_stand_in(plan):
        found.append("stand-in data: config/datasets.yaml changes this benchmark's sizes")
    if copy := copied_weights(results.runs.values()):
        found.append(copy)
    if reduced := arithmetic(results.runs.values()):
        found.append(f"trained {reduced}")
    if plan.unscored_domains:
        found.append(f"not scored, and in no average: {join_truncated(plan.unscored_domains)}")
    if results.study.settings.protocol == "deploy":
        found.append(
            "no domain is unseen, and the checkpoints were chosen on these very samples, so this "
            "says nothing of new domains"
        )
    return found


def details(results: Results) -> str:
    plan, train = results.plan, results.study.train
    sentences = [
        f"{metrics.sentence_case(_protocol(results))}.",
        *(plan.data.notes if plan.data.account else ()),
        f"Network: {describe(results.study.network, plan.data.kind == 'images')}.",
        f"{plural(train.steps, 'step')} of {_batch(train)}.",
        f"Augmentation: {', '.join(train.augment)}." if train.augment else "",
        _checkpoint(results),
    ]
    if train.average.use != "none":
        sentences.append("Weights are averaged by SWAD, in place of that choice.")
    return " ".join(text.strip() for text in [*sentences, searches.sentence(results)] if text)


def warnings(results: Results) -> list[str]:
    return list(map(metrics.sentence_case, results.plan.data.account.get("warnings", [])))


def _positive(results: Results, metric: str) -> str:
    if metric not in metrics.OF_THE_POSITIVE or not results.scored:
        return ""
    classes = results.scored[0][1].get("classes", [])
    return f" for the class '{classes[1]}'" if len(classes) == 2 else ", as a mean over classes,"


def copied_weights(runs: Iterable[Json]) -> str:
    if resnet18_copy.source() not in {run.get("pretrained_source") for run in runs}:
        return ""
    return f"the weights came from {resnet18_copy.REPOSITORY}, a copy on Hugging Face"


def arithmetic(runs: Iterable[Json]) -> str:
    """How these runs' arithmetic is coarser than float32, if it is."""
    kinds = {(run["device"], run["precision"]) for run in runs}
    found = []
    if any(precision == "bfloat16" for _, precision in kinds):
        found.append("in bfloat16")
    if ("cuda", "float32") in kinds:
        found.append("with TF32 convolutions where the GPU has them")
    if not found:
        return ""
    if ("cpu", "float32") in kinds:
        return f"partly {' or '.join(found)}, and partly in plain float32"
    return f"{' or '.join(found)}, not in plain float32"


def _batch(train: TrainSettings) -> str:
    if train.batches == "full":
        return "all training samples"
    aligned = ", aligned by class" if train.batches == "aligned" else ""
    balanced = ", drawn evenly from its classes" if train.balance == "classes" else ""
    return f"{train.batch_per_domain} samples per source{aligned}{balanced}"


def _checkpoint(results: Results) -> str:
    train = results.study.train
    if not results.study.settings.split.validates:
        return "The last step is the result, and nothing is held out for validation."
    if train.checkpoint == "last":
        return f"The last step is the result. Validation uses {_split(results)}."
    how = "" if train.select_by == "accuracy" else f", by {train.select_by.replace('_', ' ')}"
    how += f", under {', '.join(train.validate_augment)}" if train.validate_augment else ""
    return f"Checkpoints are chosen on source validation alone ({_split(results)}){how}."


def describe(network: NetworkSettings, images: bool, with_top: bool = True) -> str:
    parts = [network.model if isinstance(network, Timm) else network.name]
    parts[0] += f" (this project's {network.code.file})" if network.code else ""
    if hidden := getattr(network, "hidden", None):
        parts[0] += " " + "-".join(map(str, hidden))
    if images:
        cropped = f" from the middle {network.crop:.0%}" if network.crop != "none" else ""
        parts.append(f"{network.image_size} px{cropped}")
    if isinstance(network, FromScratch):
        changed = network.changed().keys() & FromScratch.__annotations__.keys()
        parts += [f"{key} {getattr(network, key)}" for key in sorted(changed)]
    if network.weights == "torchvision":
        unknown = (
            " (the Episodic paper's checkpoint is unknown)" if network.name == "alexnet" else ""
        )
        parts.append(f"torchvision's ImageNet weights{unknown}")
    else:
        parts.append(
            "not pretrained" if network.weights == "none" else f"weights {network.weights}"
        )
    if network.frozen:
        top = "-".join(map(str, network.top)) or "linear"
        parts.append(f"frozen under a {top} head" if with_top else "frozen")
    elif network.batch_norm == "accumulated":
        parts.append("batch norm accumulated")
    return ", ".join(parts)


def notes(results: Results, labels: list[str]) -> list[str]:
    lines = [_column(results, results.study.by_label[label]) for label in labels]
    lines += dict.fromkeys(results.study.by_label[label].kind.remark for label in labels)
    lines += _without_control([results.study.by_label[label] for label in labels])
    lines += _about_data(results)
    if results.study.settings.protocol == "deploy":
        first = results.study.settings.seeds[0]
        models = {e.spec.title: e.run for e in results.chosen() if e.run.seed == first}
        lines += [
            f"{title}'s model: {results.records.weights(run)}" for title, run in models.items()
        ]
    # A method that fits once takes no steps, so its precision is not another choice of the same.
    stepped = [run for run in results.runs.values() if run.get("curve")] or results.runs.values()
    kinds = sorted({f"{run['device']} in {run['precision']}" for run in stepped})
    if kinds:
        lines.append(f"{'Mixes runs' if kinds[1:] else 'Trained'} on {' and '.join(kinds)}.")
    failures = list(results.failures.items())
    lines += [f"Failed: {run}: {why.splitlines()[0]}" for run, why in failures[:_SHOWN_FAILURES]]
    if more := failures[_SHOWN_FAILURES:]:
        lines.append(f"{plural(len(more), 'more run')} failed: see epidg status.")
    if waiting := sum(not (outcome.score or outcome.failure) for outcome in results.outcomes):
        lines.append(f"Not run yet: {waiting:,} of {plural(len(results.outcomes), 'evaluation')}.")
    return [line for line in lines if line]


def _protocol(results: Results) -> str:
    splits = results.plan.splits
    if results.study.is_transfer:
        parts = " or ".join(sorted({score["part"] for _, score in results.scored})) or "held-out"
        return (
            f"trained on {', '.join(next(iter(splits)))} with a head for each. A linear SVM is "
            f"fitted to each target's training part and scored on its {parts} part, with the "
            "trained and the original features joined as each column says"
        )
    if results.study.settings.protocol == "deploy":
        return f"trained for deployment on {join_truncated(next(iter(splits)), 20)}"
    if results.study.settings.protocol == "k_fold":
        return f"the domains are dealt into {len(splits)} folds, which are held out in turn"
    if len(splits) == 1:
        return f"trained on {', '.join(next(iter(splits)))}"
    if results.plan.by_source:
        return "training on one domain at a time"
    only = results.study.settings.sources
    return "leaving one domain out" + (f" and training only on {', '.join(only)}" if only else "")


def _split(results: Results) -> str:
    split = results.study.settings.split
    sources = {source for sources in results.plan.splits for source in sources}
    given = {"val" in about["parts"] for d, about in results.domains.items() if d in sources}
    random = f"a random {split.validation:.0%} of each source, drawn for each seed"
    if split.use == "random" or given == {False}:
        text = random
    else:
        text = "the data's own split" + (
            "" if given == {True} else f" where it has one, else {random}"
        )
    return text + (
        f"; a random {split.test:.0%} of each domain is its test part" if split.test else ""
    )


def _column(results: Results, spec: MethodSpec) -> str:
    study = results.study
    if spec.method == "untrained":
        return f"{spec.title}: the original features alone, before any source was seen."
    space = spec.search.space if spec.search else {}
    parts = [f"{key} {_plain(value)}" for key, value in _shown(spec).items() if key not in space]
    parts += [f"{key} searched" for key in space]
    shared = study.train.model_dump()
    parts += [
        f"{k} {_plain(value)}" for k, value in spec.train.model_dump().items() if value != shared[k]
    ]
    if spec.network != study.network:
        images, own_top = results.plan.data.kind == "images", spec.kind.needs_rows
        parts.append(f"network {describe(spec.network, images, not own_top)}")
    if spec.member and spec.member.search:
        trials, varied = spec.member.search.budget, ", ".join(spec.member.search.space)
        parts.append(f"{trials} runs of {spec.member.title} that differ in {varied}")
    if not parts and spec.label == spec.method and not spec.kind.code:
        return ""
    what = f"this project's {spec.kind.code.file}" if spec.kind.code else spec.method
    what = f"the DomainBed checkout's {spec.kind.title}" if spec.kind.foreign else what
    return f"{spec.title} is {what}" + (f" with {', '.join(parts)}." if parts else ".")


def _shown(spec: MethodSpec) -> Json:
    """The many defaults are in the records. The Episodic paper's own weights are always named."""
    if isinstance(spec.settings, EpisodicSettings):
        return {key: value for key, value in spec.settings.model_dump().items() if value}
    if spec.kind.foreign:
        own = {f"hparams.{k}": v for k, v in spec.settings.model_dump()["hparams"].items()}
        return own | spec.settings.changed("algorithm", "hparams", "all_hparams")
    changed = spec.settings.changed()
    return {key: value for key, value in changed.items() if (key, value) != ("pretrain_steps", 0)}


def _plain(value: object) -> str:
    if isinstance(value, dict):  # `average`
        return str(value.get("use", value))
    return ("/".join(map(str, value)) or "none") if isinstance(value, list | tuple) else str(value)


def _without_control(columns: list[MethodSpec]) -> list[str]:
    plain = [(c.network, c.train) for c in columns if c.method in ("agg", "erm")]
    alone = [
        c.title for c in columns if c.method == "metacnn" and (c.network, c.train) not in plain
    ]
    if not alone:
        return []
    return [
        f"No column has the network and recipe of {join_truncated(alone)} without the block, so "
        "this table cannot say what the block adds. Add an `erm` column with them."
    ]


def _about_data(results: Results) -> list[str]:
    lines = list(dict.fromkeys(r for about in results.domains.values() for r in about["remarks"]))
    for domain, about in results.domains.items():
        if about["skipped"]:
            lines.append(
                f"Skipped in {domain}: {plural(len(about['skipped']), 'unreadable image')}."
            )
    unseen = {
        e.target: n for e, score in results.scored if (n := score.get("unseen_class_samples"))
    }
    for target, number in unseen.items():
        lines.append(
            f"Counted as errors in {target}: {plural(number, 'sample')} of classes in no source."
        )
    # A benchmark's name stands for its content, so check that every machine read the same.
    contents = defaultdict(set)
    for evaluation, score in results.scored:
        size = evaluation.run.spec.network.framing, results.plan.draw(evaluation.run.seed)
        contents[evaluation.target, size].add(score["sha256"])
        for source, data in results.runs[evaluation.run.id]["data"].items():
            contents[source, size].add(data["sha256"])
    if mixed := sorted({domain for (domain, _), found in contents.items() if len(found) > 1}):
        lines.append(f"Mixes runs on copies of the data that differ, in {join_truncated(mixed)}.")
    return lines
