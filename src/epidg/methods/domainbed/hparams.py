"""Work out a DomainBed algorithm's `hparams` from the checkout's defaults and the study."""

import numpy as np
from pydantic import Field, NonNegativeInt

from epidg.core.files import Json
from epidg.core.wording import suggest
from epidg.methods.domainbed.checkout import Checkout
from epidg.methods.settings import MethodSettings
from epidg.settings import Refused, keyword, typed

# DomainBed's loop and its `networks` read these, and neither runs here.
_SET_ELSEWHERE = {
    "batch_size": "train.batch_per_domain",
    "class_balanced": "train.balance",
    "data_augmentation": "train.augment",
    "freeze_bn": "network.batch_norm",
    **dict.fromkeys(["resnet18", "resnet50_augmix", "vit", "dinov2"], "network.name"),
}


class DomainBedSettings(MethodSettings):
    """Which algorithm of which DomainBed checkout to run, and with which hparams."""

    needs_linear_head = True

    algorithm: str = ""  # the class's name in `algorithms.py`; by default the column's label
    # Your clone or fork of DomainBed. Its source is part of the fingerprint, and its path is not.
    checkout: str = Field("", exclude=True)
    hparams: Json = {}  # changes to the defaults in its `hparams_registry.py`
    hparams_of: str = "PACS"  # the dataset whose defaults the registry is asked for
    hparams_seed: NonNegativeInt = 0  # above 0, the registry draws the algorithm's own hparams
    all_hparams: Json = {}  # what the algorithm is given. epidg fills it in, for the record.


def filled(settings: DomainBedSettings, checkout: Checkout, study: Json) -> DomainBedSettings:
    """Return the settings with `all_hparams` filled in: all that the algorithm will be given.

    The checkout's defaults are overridden by `study`, which has the study's training settings under
    DomainBed's names, and then by `settings.hparams`. Raise Refused for an hparam that would have
    no effect.
    """
    if settings.all_hparams:
        raise Refused("all_hparams", "epidg fills this in. Write `hparams`.")
    registry, dataset, seed = checkout.registry, settings.hparams_of, settings.hparams_seed
    if seed:
        defaults = registry.random_hparams(settings.algorithm, dataset, seed)
        # A value that ERM does not draw too, such as RDM's batch size, is the algorithm's own.
        shared = registry.random_hparams("ERM", dataset, seed)
        drawn = {name for name, value in defaults.items() if value != shared.get(name)}
    else:
        defaults, drawn = registry.default_hparams(settings.algorithm, dataset), set()
    if "lr_g" in defaults:  # DANN's names for the same settings
        rate, decay = study["lr"], study["weight_decay"]
        study = study | {"lr_g": rate, "lr_d": rate, "weight_decay_g": decay}
    hparams = {k: v.item() if isinstance(v, np.generic) else v for k, v in defaults.items()}
    hparams |= {name: value for name, value in study.items() if name not in drawn}

    known = {keyword(name): name for name in hparams}
    overrides: Json = {}
    for written, value in settings.hparams.items():
        name = known.get(keyword(written), written)
        if name in _SET_ELSEWHERE:
            raise Refused("hparams", f"`{name}` has no effect here. Set `{_SET_ELSEWHERE[name]}`.")
        if name == "resnet_dropout" and name in study:
            raise Refused("hparams", f"`{name}` would come on top of `network.dropout`. Keep one.")
        spellings = f'"{name}"', f"'{name}'", f"hparams.{name}"
        is_read = any(word in text for text in checkout.texts.values() for word in spellings)
        if not (name in hparams or is_read):
            raise Refused("hparams", f"the checkout never reads `{name}`. {suggest(name, hparams)}")
        overrides[name] = value if isinstance(hparams.get(name), str) else typed(value)
    return settings.model_copy(update={"hparams": overrides, "all_hparams": hparams | overrides})
