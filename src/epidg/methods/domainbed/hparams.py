"""An algorithm's `hparams`: the checkout's defaults, then the study's `train:`, then its own."""

from contextlib import suppress

import numpy as np
from pydantic import Field, NonNegativeInt

from epidg.core.files import Json
from epidg.core.wording import suggest
from epidg.methods.domainbed.checkout import Checkout
from epidg.methods.settings import MethodSettings
from epidg.settings import Refused, keyword

# DomainBed's loop and its `networks` read these, and neither runs here.
_SET_ELSEWHERE = {
    "batch_size": "train.batch_per_domain",
    "class_balanced": "train.balance",
    "data_augmentation": "train.augment",
    "freeze_bn": "network.batch_norm",
    **dict.fromkeys(["resnet18", "resnet50_augmix", "vit", "dinov2"], "network.name"),
}


class DomainBedSettings(MethodSettings):
    needs_linear_head = True

    algorithm: str = ""  # the class's name in `algorithms.py`; by default the column's label
    # Your clone or fork of DomainBed. Its source is part of the fingerprint, and its path is not.
    checkout: str = Field("", exclude=True)
    hparams: Json = {}  # changes to the defaults in its `hparams_registry.py`
    hparams_of: str = "PACS"  # the dataset whose defaults the registry is asked for
    hparams_seed: NonNegativeInt = 0  # above 0, the registry's random draw in place of its defaults
    all_hparams: Json = {}  # what the algorithm is given. epidg fills it in, for the record.


def filled(settings: DomainBedSettings, checkout: Checkout, study: Json) -> DomainBedSettings:
    """`study` has the study's values, under DomainBed's names."""
    if settings.all_hparams:
        raise Refused("all_hparams", "epidg fills this in. Write `hparams`.")
    asked = settings.algorithm, settings.hparams_of
    if settings.hparams_seed:
        defaults = checkout.registry.random_hparams(*asked, settings.hparams_seed)
    else:
        defaults = checkout.registry.default_hparams(*asked)
    hparams = {k: v.item() if isinstance(v, np.generic) else v for k, v in defaults.items()} | study
    if "lr_g" in hparams:  # DANN's names for the same settings
        hparams |= {"lr_g": study["lr"], "lr_d": study["lr"]}
        hparams |= {"weight_decay_g": study["weight_decay"]}

    known, own = {keyword(name): name for name in hparams}, {}
    for written, value in settings.hparams.items():
        name = known.get(keyword(written), written)
        if name in _SET_ELSEWHERE:
            raise Refused("hparams", f"`{name}` has no effect here. Set `{_SET_ELSEWHERE[name]}`.")
        spellings = f'"{name}"', f"'{name}'", f"hparams.{name}"
        is_read = any(word in text for text in checkout.texts.values() for word in spellings)
        if not (name in hparams or is_read):
            raise Refused("hparams", f"the checkout never reads `{name}`. {suggest(name, hparams)}")
        own[name] = value if isinstance(hparams.get(name), str) else _typed(value)
    return settings.model_copy(update={"hparams": own, "all_hparams": hparams | own})


def _typed(value: object) -> object:
    """A study's values are text until a type reads them, and these have no declared type."""
    if isinstance(value, list):
        return list(map(_typed, value))
    if not isinstance(value, str):
        return value
    for number in (int, float):
        with suppress(ValueError):
            return number(value)
    return {"true": True, "false": False}.get(value.lower(), value)
