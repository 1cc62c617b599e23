"""A table's caption and the details of its protocol, written from what was really run."""

from collections.abc import Iterable
from itertools import chain

from epidg import metrics
from epidg.core.wording import join_truncated, plural, sentence_case
from epidg.evaluation.predictions import positive_place
from epidg.metrics.decision import threshold_metric
from epidg.networks import NetworkSettings
from epidg.networks.hub import Timm
from epidg.networks.small import FromScratch
from epidg.plan.departures import is_stand_in
from epidg.records.record_types import RunRecord
from epidg.report import searches
from epidg.report.results import Results
from epidg.study.extending import changes_in
from epidg.training.settings import TrainSettings


def caption(results: Results, metric: str, caveats: list[str]) -> str:
    """Say what a table shows, and add a sentence for each of the `caveats`."""
    dataset, settings = results.plan.dataset, results.study.settings
    seeds = len(settings.seeds)
    credit = f" ({dataset.credit})" if dataset.credit else ""
    spread = f"as mean ± standard error over {seeds} seeds" if seeds > 1 else "from one seed"
    where = "unseen domains" if results.study.protocol.has_target else "the validation parts"
    first = (
        f"{sentence_case(metrics.title_of(metric))} (%){_positive(results, metric)} on "
        f"{where} of {dataset.title}{credit}, {spread}."
    )
    further = [f"{sentence_case(caveat)}." for caveat in caveats]
    return " ".join(filter(None, [settings.note.strip(), first, *further]))


def caveats(results: Results) -> list[str]:
    """Return the warnings for a table's caption, each as a clause without a full stop.

    They name what a reader would not expect, such as samples that are left out, settings that
    `--set` has changed, or training in reduced precision.
    """
    plan, clauses = results.plan, _overlap(results)
    if not plan.data.read_report:  # a benchmark's own note, as on how it differs from its paper's
        clauses += [note.strip().rstrip(".") for note in plan.data.notes]
    if (scaling := results.study.network.scaling) != "standard":
        clauses.append(f"the features' scaling is {scaling.replace('tfidf', 'TF-IDF')}")
    if changes := changes_in(results.study.document):
        clauses.append(f"these settings differ from the study's file: {', '.join(changes)}")
    if is_stand_in(plan):
        clauses.append("stand-in data is used: config/datasets.yaml changes this benchmark's sizes")
    if reduced := arithmetic(results.runs.values()):
        clauses.append(f"the models were trained {reduced}")
    if plan.unscored_domains:
        unscored = join_truncated(plan.unscored_domains)
        clauses.append(f"these domains are not scored, and in no average: {unscored}")
    if without := searches.without_trials(results):
        clauses.append(without)
    if not results.study.protocol.has_target:
        clauses.append(
            "no domain is unseen, and the checkpoints were chosen on these very samples, so this "
            "says nothing of new domains"
        )
    return clauses


def details(results: Results) -> str:
    """Describe the protocol: the splits, the network, its training, and how models are chosen."""
    plan, study, train = results.plan, results.study, results.study.train
    sentences = [f"Protocol: {_protocol(results)}."]
    sentences += plan.data.notes if plan.data.read_report else []
    if networks := [spec for spec in study.specs if spec.trains_network]:
        whose = "" if len(networks) == len(study.specs) else ", for the methods that train one"
        sentences += [
            f"Network{whose}: {describe(study.network, plan.data.kind == 'images')}.",
            f"It is trained for {plural(train.steps, 'step')} of {_batch(train)}.",
            "Its weights are averaged by SWAD." if train.average.use != "none" else "",
        ]
    sentences += [
        f"Augmentation: {', '.join(map(str, train.augment))}." if train.augment else "",
        _checkpoint(results),
        searches.sentence(results),
    ]
    return " ".join(text.strip() for text in sentences if text)


def _overlap(results: Results) -> list[str]:
    """Return clauses for a caption that say how many target samples also occur in the sources.

    One clause counts those that the scores leave out. Another counts those that are scored all the
    same, as in a published benchmark. The list is empty if there are none of either.
    """
    templates = {
        "left_out": "the scores leave out {} ({}), because the sources have the same sample, a "
        "copy or the same group",
        "in_sources": "as in the published benchmark, the scores include {} ({}) of which the "
        "sources have a copy",
    }
    scores, clauses = results.scores[["case", "score"]].to_numpy(), []
    for key, template in templates.items():
        if counts := {case: score[key] for case, score in scores if score.get(key)}:
            listed = join_truncated((f"{count:,} in {case}" for case, count in counts.items()), 8)
            clauses.append(template.format(plural(sum(counts.values()), "sample"), listed))
    return clauses


def _positive(results: Results, metric: str) -> str:
    """Say which class a metric such as sensitivity is about, as part of the caption."""
    if metric not in metrics.OF_THE_POSITIVE or not results.scored:
        return ""
    score = results.scored[0][1]
    if "positive" in score or len(score.get("classes", ())) == 2:
        return f" for the class '{score['classes'][positive_place(score)]}'"
    return ", as a mean over classes,"


def arithmetic(runs: Iterable[RunRecord]) -> str:
    """Say how these runs were computed, like `in bfloat16`, unless it was in plain float32."""
    kinds = {(run["device"], run["precision"]) for run in runs}
    coarser = []
    if any(precision == "bfloat16" for _, precision in kinds):
        coarser.append("in bfloat16")
    if ("cuda", "float32") in kinds:
        coarser.append("with TF32 convolutions where the GPU has them")
    if not coarser:
        return ""
    if ("cpu", "float32") in kinds:
        return f"partly {' or '.join(coarser)}, and partly in plain float32"
    return f"{' or '.join(coarser)}, not in plain float32"


def describe(network: NetworkSettings, images: bool, with_top: bool = True) -> str:
    """Describe a network, like `resnet18, 224 px, torchvision's ImageNet weights`.

    `with_top` also names the head that is trained on top of a frozen network.
    """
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
        parts.append("torchvision's ImageNet weights")
        if network.name == "alexnet":
            parts[-1] += " (the Episodic paper's checkpoint is unknown)"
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


def _batch(train: TrainSettings) -> str:
    """Describe what a training step sees, like `32 samples per source`."""
    if train.batches == "full":
        return "all training samples"
    aligned = ", aligned by class" if train.batches == "aligned" else ""
    balanced = ", drawn evenly from its classes" if train.balance == "classes" else ""
    return f"{train.batch_per_domain} samples per source{aligned}{balanced}"


def _checkpoint(results: Results) -> str:
    """Say how each run's checkpoint and threshold are chosen."""
    train = results.study.train
    if not results.plan.split.validates:
        return "The last step is the result, and nothing is held out for validation."
    # If the study sets no `select_by`, each split takes the metric that suits its own sources.
    columns = [e for e in results.plan.evaluations if e.spec.train.select_by == train.select_by]
    chosen_by = sorted({evaluation.run.spec.train.select_by for evaluation in columns})
    how = f", by {' or '.join(metrics.title_of(name) for name in chosen_by)}" if chosen_by else ""
    how += (
        f", under {', '.join(map(str, train.validate_augment))}" if train.validate_augment else ""
    )
    text = f"Models are chosen on source validation alone ({_split(results)}){how}."
    if train.checkpoint == "last":
        text = f"The last step is the result. Validation uses {_split(results)}."
    if any(run["decision"].get("threshold", 0.5) != 0.5 for run in results.runs.values()):
        goals = {threshold_metric(name, train.balance != "none") for name in chosen_by}
        titles = (
            " or ".join(metrics.title_of(goal) for goal in sorted(goals)) or "each one's metric"
        )
        text += f" Each model's threshold is chosen there, for {titles}."
    return text


def _protocol(results: Results) -> str:
    """Say which domains are trained on, and how a target is scored if its classes are new."""
    splits = results.study.protocol.describe(results.plan.splits)
    if results.study.protocol.shares_classes:
        return splits
    parts = " or ".join(sorted({score["part"] for _, score in results.scored})) or "held-out"
    return (
        f"{splits}. A linear SVM is fitted to each target's training part and scored on its "
        f"{parts} part. It is given the trained and the original features side by side (concat) "
        "or averaged (mean), or the trained ones alone"
    )


def _split(results: Results) -> str:
    """Say which samples are held out for validation and for testing."""
    split, sources = results.plan.split, set(chain(*results.plan.splits))
    given = {"val" in metadata["parts"] for d, metadata in results.domains.items() if d in sources}
    text = f"a random {split.validation:.0%} of each source, drawn for each seed"
    if split.use != "random" and given != {False}:
        elsewhere = "" if given == {True} else f" where it has one, else {text}"
        text = f"the data's own split{elsewhere}"
    if split.test:
        text += f"; a random {split.test:.0%} of each domain is its test part"
    return text
