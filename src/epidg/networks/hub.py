"""Modern backbones: any model of timm's, and DINOv2. Each is one stage, which ends in features."""

import logging
import re
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, ClassVar, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from epidg.core.wording import join_truncated, suggest
from epidg.errors import is_out_of_memory
from epidg.networks.network import Crop, NetworkSettings, Stages, is_batch_norm
from epidg.networks.weight_files import WrongWeights, check_keys, not_loaded
from epidg.settings import Refused, keyword

_NUMBER = re.compile(r"(?<=\.)\d+(?=\.)")  # of a block, as in layer1.2.conv1.weight


class Timm(NetworkSettings):
    """Any image model of the timm library, without its classifier."""

    large: ClassVar[bool] = True

    weights: str  # The pretrained weights: `timm/<model>.<tag>`, a file of such weights, or `none`.
    model: str = ""  # The model's name in timm, if `weights` does not give it.

    @model_validator(mode="before")
    @classmethod
    def _fill_in_timm_defaults(cls, given: Any) -> Any:
        """Fill in the model's name, and the size, crop and interpolation that it was trained with.

        Settings that the study gives are kept. Raise Refused if timm has no such model.
        """
        if not isinstance(given, dict):
            return given
        written = {keyword(key): value for key, value in given.items() if value is not None}
        weights = str(written.get("weights", ""))
        name = str(written.get("model") or weights.removeprefix("timm/"))
        if not (written.get("model") or weights.startswith("timm/")):
            raise Refused("weights", "give `timm/<model>.<tag>`, or else name the `model`.")
        import timm

        try:
            config = timm.get_pretrained_cfg(name) if timm.is_model(name) else None
        except RuntimeError:  # a tag that it does not know
            config = None
        if config is None:
            hint = suggest(name, [*timm.list_pretrained(), *timm.list_models()])
            raise Refused("model" if "model" in written else "weights", f"not in timm. {hint}")
        defaults = {
            "model": name,
            "image_size": config.input_size[-1],
            "crop": min(1, config.crop_pct) if config.crop_mode == "center" else "none",
            "interpolation": "bicubic" if config.interpolation == "bicubic" else "bilinear",
        }
        return {key: value for key, value in defaults.items() if key not in written} | given

    @model_validator(mode="after")
    def _takes_its_image_size(self) -> Self:
        """Refuse an `image_size` that this model cannot process."""
        usual = self._config().input_size[-1]
        if self.image_size == usual:
            return self
        if problem := _problem_with_size(self.model, self.image_size):
            raise Refused(
                "image_size",
                f"{self.model} cannot take images of {self.image_size} px: {problem}. Give a "
                f"multiple of its patches' size, or remove the setting to get its own {usual} px.",
            )
        return self

    def has_batch_norm(self) -> bool:
        """Return True if timm's model has a batch-norm layer."""
        return any(map(is_batch_norm, _skeleton(self.model).modules()))

    def keys_not_published(self) -> list[str]:
        """List the tensors that this model needs, but that its pretrained `weights` do not have.

        It checks only weights like `timm/<name>` of another timm architecture, and else returns [].
        """
        import timm

        published = self.weights.removeprefix("timm/").partition(".")[0]
        is_another = self.weights.startswith("timm/") and published != self.model.partition(".")[0]
        if not (is_another and timm.is_model(published)):
            return []
        given = _skeleton(published).state_dict()
        return [key for key in _keys_of(_skeleton(self.model)) if key not in given]

    def normalisation(self) -> tuple[Sequence[float], Sequence[float]]:
        """Return the pixels' mean and standard deviation from timm's configuration of the model."""
        config = self._config()
        return config.mean, config.std

    def stages(self, shape: Sequence[int], state: dict[str, Tensor]) -> tuple[Stages, int]:
        """Build timm's model as one stage with the weights `state`. Return it and its width.

        Raise WrongWeights if they do not fit.
        """
        size = shape[0]
        try:
            model = _create(self.model, size, state)
        except (RuntimeError, KeyError) as error:
            if not state or is_out_of_memory(error):
                raise
            missing = [key for key in _keys_of(_create(self.model, size, {})) if key not in state]
            name = f"timm's {self.model}"
            raise WrongWeights(self.weights, name, missing, _one_line(error)) from None
        if state:
            self._check_loaded(model, size, state)
        return {"backbone": model}, getattr(model, "head_hidden_size", model.num_features)

    def _check_loaded(self, model: Any, size: int, state: dict[str, Tensor]) -> None:
        """Raise WrongWeights if `state` lacks tensors or has extra blocks, which timm lets pass."""
        name, wanted = f"timm's {self.model}", set(_keys_of(model))
        if not wanted <= state.keys():  # the loader may still have found them under other keys
            if missing := not_loaded(partial(_create, self.model, size), state):
                raise WrongWeights(self.weights, name, missing)
            return
        # A ResNet-34 holds every key of a ResNet-18, and more that differ only in their numbers.
        patterns = {_NUMBER.sub("", key) for key in wanted}
        classifier = self._config().classifier or ()
        surplus = [
            key
            for key in state
            if key not in wanted and _NUMBER.sub("", key) in patterns
            if not key.startswith(classifier)
        ]
        if surplus:
            problem = f"it has no {join_truncated(surplus, 3)}"
            raise WrongWeights(self.weights, name, problem=problem)

    def _config(self) -> Any:
        """Return timm's pretrained configuration for this model."""
        import timm

        return timm.get_pretrained_cfg(self.model)


def _create(name: str, size: int, state: dict[str, Tensor]) -> Any:
    """Build timm's model for images of `size` px, with no classifier and any weights in `state`."""
    import timm

    config: Any = timm.get_pretrained_cfg(name)
    options: dict[str, Any] = {"img_size": size} if config.fixed_input_size else {}
    if state:  # through timm's own loader, which also resizes position embeddings
        logging.getLogger("timm").setLevel(logging.ERROR)  # it would list every surplus key
        options["pretrained_cfg_overlay"] = {"state_dict": dict(state), "custom_load": False}
    return timm.create_model(name, bool(state), num_classes=0, **options)


@cache
def _problem_with_size(name: str, size: int) -> str:
    """Return the error that timm's model gives on an image of this size, or "" if it works."""
    # The meta device costs no memory or time, but lacks some operations. The CPU decides.
    for device in ("meta", "cpu"):
        try:
            with torch.device(device), torch.no_grad(), torch.random.fork_rng(devices=[]):
                _create(name, size, {}).eval()(torch.zeros(1, 3, size, size))
            return ""
        except (AssertionError, RuntimeError, ValueError, ZeroDivisionError) as error:
            problem = _one_line(error)
    return problem


@cache
def _skeleton(name: str) -> nn.Module:
    """Build timm's model on the meta device, where tensors take no memory, to inspect it."""
    import timm

    with torch.device("meta"):
        return timm.create_model(name, num_classes=0)


def _one_line(error: Exception) -> str:
    """Return an error's message on one line, cut to 200 characters."""
    return " ".join((str(error) or repr(error)).split())[:200].rstrip(".")


def _keys_of(model: nn.Module) -> list[str]:
    """Return the names of a model's tensors, except batch norm's counters, which old files lack."""
    return [key for key in model.state_dict() if not key.endswith("num_batches_tracked")]


class Dinov2(NetworkSettings):
    """DINOv2 (Oquab et al. 2024), whose features are its class token's.

    By default, images are resized and cropped as its authors do.
    """

    large: ClassVar[bool] = True

    # The pretrained weights: `facebook/dinov2-small`, `-base` or `-large`, a file of these, or
    # `none`.
    weights: str = "facebook/dinov2-small"
    # The model's size, if `weights` is a file or `none`.
    size: Literal["small", "base", "large"] = "small"
    image_size: int = Field(224, ge=14, le=2044, multiple_of=14)
    crop: Crop = 224 / 256
    interpolation: Literal["bilinear", "bicubic"] = "bicubic"

    @model_validator(mode="after")
    def _known_size(self) -> Self:
        """Refuse `facebook/` weights other than DINOv2 small, base or large."""
        if self.weights.startswith("facebook/") and not _SIZE.fullmatch(self.weights):
            raise Refused("weights", "choose facebook/dinov2-small, -base or -large.")
        return self

    def has_batch_norm(self) -> bool:
        """Return False, as a vision transformer has no batch norm."""
        return False

    def stages(self, shape: Sequence[int], state: dict[str, Tensor]) -> tuple[Stages, int]:
        """Build DINOv2 as one stage with the weights `state`. Return it and its features' width."""
        import timm

        size = named[1] if (named := _SIZE.fullmatch(self.weights)) else self.size
        name = f"vit_{size}_patch14_dinov2"
        model: Any = timm.create_model(name, num_classes=0, img_size=shape[0])
        if state:
            loaded = _dinov2_for_timm(state, shape[0] // 14)
            check_keys(self.weights, f"a DINOv2 of `size: {size}`", loaded, model.state_dict())
            model.load_state_dict(loaded)
        return {"backbone": model}, model.num_features


_SIZE = re.compile(r"facebook/dinov2-(small|base|large)")
_NAMES = {
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.": "",
    "encoder.layer.": "blocks.",
    "attention.output.dense": "attn.proj",
    "attention.attention.": "attn.",
    "layer_scale": "ls",
    "lambda1": "gamma",
    "layernorm": "norm",
}


def _dinov2_for_timm(published: dict[str, Tensor], patches: int) -> dict[str, Tensor]:
    """Convert DINOv2's weights from the names of the transformers library to timm's.

    The position embeddings, which are published for 518 px, are resized to `patches` x `patches`.
    """
    from timm.layers.pos_embed import resample_abs_pos_embed

    state = {}
    for key, value in published.items():
        for published_name, timm_name in _NAMES.items():
            key = key.replace(published_name, timm_name)
        state[key] = value
    state.pop("mask_token", None)
    for query in [key for key in state if ".query." in key]:
        keys = [query.replace("query", part) for part in ("query", "key", "value")]
        if all(key in state for key in keys):
            state[query.replace("query", "qkv")] = torch.cat([state.pop(key) for key in keys])
    if "pos_embed" in state:
        grid = [patches] * 2
        state["pos_embed"] = resample_abs_pos_embed(state["pos_embed"], grid, antialias=False)
    return state
