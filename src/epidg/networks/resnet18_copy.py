"""torchvision's ImageNet ResNet-18 from Hugging Face, for machines that cannot reach torchvision's.

The evidence that they are the same weights: their features of PACS's photos have a cosine over
0.998 with those that the Episodic paper's first author published. No tensors have been compared.
"""

import re
from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor

from epidg.core.files import sha256

REPOSITORY = "microsoft/resnet-18"
REVISION = "65a5785d9156231087c481e0c7dd33a5ff6f7e3e"
SHA256 = "1cf00ee468998c23d084361b02cffadabacb5074105564c596b8079f77ecb126"


def source() -> str:
    return f"{REPOSITORY}@{REVISION} on Hugging Face, sha256 {SHA256}"


def download() -> dict[str, Tensor]:
    from huggingface_hub import hf_hub_download

    file = Path(hf_hub_download(REPOSITORY, "model.safetensors", revision=REVISION))
    if (found := sha256(file)) != SHA256:
        raise ValueError(f"{file} has the sha256 {found}, not {SHA256}")
    return {torchvision_key(key): value for key, value in load_file(file).items()}


def torchvision_key(key: str) -> str:
    """The copy has the key names of the transformers library."""
    module, _, tensor = key.rpartition(".")
    if module == "classifier.1":
        return f"fc.{tensor}"
    kind = "conv" if module.endswith("convolution") else "bn"
    if module.startswith("resnet.embedder."):
        return f"{kind}1.{tensor}"
    stage, block, *layer = map(int, re.findall(r"\d+", module))
    if layer:
        return f"layer{stage + 1}.{block}.{kind}{layer[0] + 1}.{tensor}"
    return f"layer{stage + 1}.{block}.downsample.{0 if kind == 'conv' else 1}.{tensor}"
