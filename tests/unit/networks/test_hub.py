"""timm's models and DINOv2."""

import numpy as np
import pytest
import timm
import torch
from helpers import image_folders, plan_of, run_here, score_rows, study
from safetensors.torch import save_file
from torch.nn import functional

import epidg
from epidg.data.images import Framing, decode
from epidg.errors import UserError
from epidg.networks import NETWORKS


def test_a_crop_keeps_the_middle_square():
    image = np.zeros((40, 80, 3), np.uint8)
    image[5:35, 25:55] = 255
    assert decode(image, Framing(8, 0.5, "bicubic")).min() == 255
    assert decode(image, 8).mean() < 128


@pytest.mark.parametrize("frozen", [False, True])
def test_a_timm_model_keeps_its_own_weights_and_preprocessing(project, frozen):
    image_folders()
    original = timm.create_model("test_vit.r160_in1k")
    save_file(original.state_dict(), "vit.safetensors")
    network = {"name": "timm/test_vit.r160_in1k", "weights": "vit.safetensors", "frozen": frozen}
    study(targets="west", network=network, train={"steps": 1, "batch_per_domain": 2, "lr": 1e-12})
    [row] = score_rows(run_here())
    settings = plan_of().study.network
    assert settings.framing == Framing(160, original.pretrained_cfg["crop_pct"], "bicubic")

    model = epidg.load(row["model"])
    x = model.preprocess("data/mine/west/cat/0.png")[None]
    ours = model.core.backbone(x) if frozen else model.features(x)
    original.reset_classifier(0)
    torch.testing.assert_close(
        ours, original.eval()(x.permute(0, 3, 1, 2) / 127.5 - 1), atol=1e-4, rtol=0
    )


def test_a_misspelt_timm_model_is_named(project):
    image_folders()
    study(network="timm/resnet18.a1_in2k")
    with pytest.raises(UserError, match=r"mine.yaml:\d+: network.*Did you mean 'resnet18.a1_in1k'"):
        plan_of()


def test_dinov2s_published_weights_mean_what_they_do_in_its_own_code():
    """Random weights under the published names, against the architecture written out."""
    torch.manual_seed(0)
    layers = {"attention.output.dense": (384, 384), "mlp.fc1": (1536, 384), "mlp.fc2": (384, 1536)}
    layers |= {f"attention.attention.{part}": (384, 384) for part in ("query", "key", "value")}
    layers |= {"norm1": (384,), "norm2": (384,)}
    named = {
        f"encoder.layer.{n}.{name}": shape for n in range(12) for name, shape in layers.items()
    }
    named |= {"layernorm": (384,), "embeddings.patch_embeddings.projection": (384, 3, 14, 14)}
    shapes = {f"{name}.weight": shape for name, shape in named.items()}
    shapes |= {f"{name}.bias": shape[:1] for name, shape in named.items()}
    shapes |= {
        f"encoder.layer.{n}.layer_scale{k}.lambda1": (384,) for n in range(12) for k in (1, 2)
    }
    shapes |= {"embeddings.cls_token": (1, 1, 384), "embeddings.mask_token": (1, 384)}
    shapes |= {"embeddings.position_embeddings": (1, 5, 384)}
    state = {k: torch.randn(s) * (0.5 if len(s) == 1 else 0.05) for k, s in shapes.items()}

    def layer(name, x):
        weight, bias = state[f"{name}.weight"], state[f"{name}.bias"]
        if weight.ndim == 1:
            return functional.layer_norm(x, [384], weight, bias, 1e-6)
        return functional.linear(x, weight.flatten(1), bias)

    image = torch.randn(1, 3, 28, 28)
    patches = layer(
        "embeddings.patch_embeddings.projection", functional.unfold(image, 14, stride=14).mT
    )
    x = (
        torch.cat([state["embeddings.cls_token"], patches], 1)
        + state["embeddings.position_embeddings"]
    )
    for block in (f"encoder.layer.{n}" for n in range(12)):
        heads = [
            layer(f"{block}.attention.attention.{part}", layer(f"{block}.norm1", x))
            .view(5, 6, 64)
            .transpose(0, 1)
            for part in ("query", "key", "value")
        ]
        attended = functional.scaled_dot_product_attention(*heads).transpose(0, 1).flatten(1)
        x = x + state[f"{block}.layer_scale1.lambda1"] * layer(
            f"{block}.attention.output.dense", attended
        )
        hidden = functional.gelu(layer(f"{block}.mlp.fc1", layer(f"{block}.norm2", x)))
        x = x + state[f"{block}.layer_scale2.lambda1"] * layer(f"{block}.mlp.fc2", hidden)

    stages, width = NETWORKS["dinov2"](name="dinov2").stages((28, 28, 3), state)
    assert width == 384
    torch.testing.assert_close(
        stages["backbone"](image), layer("layernorm", x)[:, 0], atol=1e-4, rtol=0
    )


@pytest.mark.parametrize("size", [8, 100])
def test_an_image_size_that_the_patches_do_not_divide_is_refused(project, size):
    image_folders()
    study(network={"name": "timm/test_vit.r160_in1k", "image_size": size})
    with pytest.raises(UserError, match=rf"mine.yaml:\d+: network.image_size.*{size} px.*\(16\)"):
        plan_of()
    study(network={"name": "timm/test_vit.r160_in1k", "image_size": 48})
    assert plan_of().study.network.image_size == 48
