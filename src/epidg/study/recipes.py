"""The default recipe: the protocol, network, training and methods proposed for a user's data."""

from pathlib import Path

import numpy as np

from epidg.core.files import Json
from epidg.core.text import inline_yaml
from epidg.data.dataset import Identity
from epidg.data.own import OwnData, OwnSettings
from epidg.data.store import is_sparse
from epidg.errors import UserError
from epidg.metrics import TOO_FEW
from epidg.settings import Document
from epidg.study import class_balance
from epidg.study.writing import as_yaml

MANY_DOMAINS = 10  # beyond which each cannot have a run of its own

# Networks for images. A frozen one computes its features only once, so that a laptop will do.
# benchmarks/image_backbones.py compares the two.
DINOV2: Json = {"name": "dinov2", "weights": "facebook/dinov2-small", "frozen": True, "top": [128]}
RESNET18: Json = {"name": "resnet18", "weights": "torchvision", "frozen": True, "top": [128]}


def recipe_for(dataset: Json, image_network: Json = DINOV2) -> Json:
    """Return all keys of a study but `dataset`. They depend on the data's form, and on no score.

    `image_network` is used if the samples are images.
    """
    written = Document(Path("dataset"), as_yaml(dataset))  # a study's values are read from text
    data = OwnData(settings := written.parse(OwnSettings, written.content))
    identity = data.identity()
    if identity.kind == "features" and not identity.read_report["features"] and data.holds_pixels:
        data = OwnData(settings, as_images=True)
        identity = data.identity()
    if len(identity.digests) < 2:
        raise UserError(
            f"{data.path} has one domain, and a study needs two or more. Name the column of sites, "
            "people or the like with `--domain COLUMN`, or give a folder with a file for each."
        )
    recipe = _recipe(identity, image_network)
    if identity.kind == "features" and not identity.schema.categories:
        recipe["network"] |= _scaling(
            [np.asarray(data.domain(d).contents) for d in identity.digests]
        )
    return recipe


def for_unread_data(kind: str) -> Json:
    """Return a new study's default settings for data that its settings cannot read yet.

    `kind` is the kind of sample, such as "images". The metric is left for a run to choose.
    """
    recipe = _recipe(Identity(kind, {}), DINOV2)
    del recipe["metric"], recipe["train"]["select_by"]
    return recipe


def recipe_text(recipe: Json) -> str:
    """Format a recipe as YAML. For images, a comment names the faster network."""
    text = as_yaml(recipe)
    if recipe["network"] != DINOV2:
        return text
    comment = (
        "# ResNet-18 takes under a third of DINOv2's time, but made more mistakes in our tests:\n"
        f"# network: {inline_yaml(RESNET18)}\n"
    )
    return text.replace("\nnetwork:", f"\n{comment}network:")


def _recipe(identity: Identity, image_network: Json) -> Json:
    """Choose the protocol, metric, network, training and methods from the data's counts."""
    sizes = {domain: sum(counts.values()) for domain, counts in identity.counts.items()}
    recipe: Json = {"protocol": "leave_one_out"}
    if len(sizes) > MANY_DOMAINS:
        recipe = {"protocol": "k_fold", "folds": 5}
    # A domain of a few rows would get as much of each batch, and of the average, as any other.
    kept = [
        domain for domain, size in sizes.items() if size >= min(TOO_FEW, sum(sizes.values()) / 1000)
    ]
    if recipe.get("folds", 2) <= len(kept) < len(sizes):
        recipe |= {"sources": kept, "targets": list(kept)}
    metric = class_balance.suitable_metric(class_balance.count(identity, kept))
    recipe |= {"metric": metric} | _network(identity, image_network) | {"seeds": [0, 1, 2]}
    recipe["train"] |= {"optimizer": "adam", "lr": 1e-3, "reduction": "mean", "validate_every": 50}
    recipe["train"]["select_by"] = metric
    if "folds" in recipe:
        recipe["train"]["batch_per_domain"] = max(2, 512 // len(kept))
    baselines = ["majority", "logistic"]
    if identity.kind == "features":
        baselines.append("boosting")
    several = ["coral", "groupdro"] if len(kept) > 2 else ["mixup"]
    if len(kept) > 2 and "folds" not in recipe:
        several.append("epi_fcr")
    return recipe | {"methods": [*baselines, "erm", *several], "tables": {"main": {"sizes": True}}}


def _scaling(domains: list[np.ndarray]) -> Json:
    """Return the `scaling` setting that suits sparse features, or nothing for all others.

    The default, standardising, would give the rare words of sparse counts huge values.
    """
    rows = np.concatenate([domain[:500].reshape(len(domain[:500]), -1) for domain in domains])
    if not is_sparse(rows) or not (rows >= 0).all():
        return {}
    return {"scaling": "tfidf" if (rows == rows.round()).all() else "none"}


def _network(identity: Identity, image_network: Json) -> Json:
    """Return the network and the number of steps that suit this kind of sample."""
    if identity.kind == "images":
        network = dict(image_network)
        return {"network": network, "train": {"steps": 500}, "keep_weights": "first_seed"}
    if identity.kind == "videos":
        network = {"name": "mlp", "hidden": [256], "words": 200, "scaling": "hellinger"}
        return {"network": network, "train": {"steps": 300}}
    if identity.sample_kind.form == "windows" and identity.shape[0] >= 12:
        kernel = 9 if identity.shape[0] >= 32 else 3
        return {"network": {"name": "conv1d", "kernel": kernel}, "train": {"steps": 1000}}
    return {"network": {"name": "mlp", "hidden": [128, 64]}, "train": {"steps": 500}}
