"""Modern backbones: any model of timm's, and DINOv2. Each is one stage, which ends in features."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor

from epidg.core.wording import suggest
from epidg.errors import UserError
from epidg.networks.network import Crop, NetworkSettings, Stages
from epidg.settings import Refused, keyword


class Timm(NetworkSettings):
    large: ClassVar[bool] = True

    weights: str  # The pretrained weights: `timm/<model>.<tag>`, a file of such weights, or `none`.
    model: str = ""  # The model's name in timm, if `weights` does not give it.

    @model_validator(mode="before")
    @classmethod
    def _as_it_was_trained(cls, given: Any) -> Any:
        """The size, the crop and the interpolation are the model's own, unless they are set."""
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
        own = {
            "model": name,
            "image_size": config.input_size[-1],
            "crop": min(1, config.crop_pct) if config.crop_mode == "center" else "none",
            "interpolation": "bicubic" if config.interpolation == "bicubic" else "bilinear",
        }
        return {key: value for key, value in own.items() if key not in written} | given

    def normalisation(self) -> tuple[Sequence[float], Sequence[float]]:
        config = self._config()
        return config.mean, config.std

    def stages(self, shape: Sequence[int], state: dict[str, Tensor]) -> tuple[Stages, int]:
        import timm

        options: dict[str, Any] = {"img_size": shape[0]} if self._config().fixed_input_size else {}
        if state:  # through timm's own loader, which also resizes position embeddings
            options["pretrained_cfg_overlay"] = {"state_dict": dict(state), "custom_load": False}
        try:
            model: Any = timm.create_model(self.model, bool(state), num_classes=0, **options)
        except RuntimeError as error:
            raise UserError(
                f"The weights '{self.weights}' are not those of timm's {self.model}: "
                f"{' '.join(str(error).split())[:200]}. Give that model's weights."
            ) from None
        return {"backbone": model}, getattr(model, "head_hidden_size", model.num_features)

    def _config(self) -> Any:
        import timm

        return timm.get_pretrained_cfg(self.model)


class Dinov2(NetworkSettings):
    """Oquab et al. 2024. The features are the class token's, and the defaults its own framing."""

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
        if self.weights.startswith("facebook/") and not _SIZE.fullmatch(self.weights):
            raise Refused("weights", "choose facebook/dinov2-small, -base or -large.")
        return self

    def stages(self, shape: Sequence[int], state: dict[str, Tensor]) -> tuple[Stages, int]:
        import timm

        size = named[1] if (named := _SIZE.fullmatch(self.weights)) else self.size
        name = f"vit_{size}_patch14_dinov2"
        model: Any = timm.create_model(name, num_classes=0, img_size=shape[0])
        if state:
            try:
                model.load_state_dict(_for_timm(state, shape[0] // 14))
            except (RuntimeError, KeyError):
                raise UserError(
                    f"The weights '{self.weights}' are not those of a {size} DINOv2. Give a "
                    "model.safetensors of facebook/dinov2-*, and its `size`."
                ) from None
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


def _for_timm(published: dict[str, Tensor], patches: int) -> dict[str, Tensor]:
    """The published weights have the names of the transformers library, and are for 518 px."""
    from timm.layers.pos_embed import resample_abs_pos_embed

    state = {}
    for key, value in published.items():
        for theirs, ours in _NAMES.items():
            key = key.replace(theirs, ours)
        state[key] = value
    state.pop("mask_token", None)
    for query in [key for key in state if ".query." in key]:
        parts = [state.pop(query.replace("query", part)) for part in ("query", "key", "value")]
        state[query.replace("query", "qkv")] = torch.cat(parts)
    state["pos_embed"] = resample_abs_pos_embed(state["pos_embed"], [patches] * 2, antialias=False)
    return state
