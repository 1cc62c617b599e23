"""A trained model and its file, which holds all that is needed to use it, and no code."""

import zlib
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar, cast
from zipfile import BadZipFile

import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from epidg.core.files import Json, fingerprint
from epidg.core.own_code import METHODS_FOLDER, NETWORKS_FOLDER, OwnCode
from epidg.data.input_schema import InputSchema
from epidg.data.kinds import SampleKind
from epidg.data.splits import Split
from epidg.errors import Unavailable, UserError, is_out_of_memory
from epidg.methods import ADAPTERS, METHODS, Method, domainbed
from epidg.methods.domainbed.checkout import checkout_at
from epidg.metrics.decision import Decision
from epidg.networks import NETWORKS, Network, NetworkSettings
from epidg.networks.codebooks import Codebooks
from epidg.networks.factory import Factory, backbone
from epidg.networks.network import Pretrained
from epidg.settings import keyword
from epidg.training.loop import Trained
from epidg.training.models import backbones, model_file

T = TypeVar("T")

SAMPLES_WARNING = (
    "This model holds its training samples, or a value for each of them, as nearest-neighbour and "
    "kernel models do. Give it only to people who may see the data."
)


class Model(nn.Module):
    """A trained model with all its preprocessing, which turns stored samples into logits.

    The samples are N x H x W x 3 bytes, N rows, or N clips' tracks.
    """

    shift: Tensor

    def __init__(
        self,
        metadata: Json,
        factory: Factory,
        preprocess: nn.Module,
        network: Network,
        partners: nn.ModuleList,
        frozen: nn.Module | None = None,
    ) -> None:
        """Join a network with its preprocessing, backbone or codebooks, and decision rule.

        `frozen` is the frozen backbone, if the caller has built it already.
        """
        super().__init__()
        self.metadata, self.factory = metadata, factory
        self.backbone: nn.Module = nn.Identity()
        if frozen is not None:
            self.backbone = frozen
        elif factory.settings.frozen:
            self.backbone = backbone(factory.settings, metadata["input_shape"], factory.pretrained)
        self.codebooks = Codebooks(factory.settings.words) if metadata.get("videos") else None
        self.preprocess = preprocess
        self.network = network
        self.partners = partners  # the domain-specific networks, which predict nothing here
        self.decision = Decision(**metadata.get("decision", {}))
        self.register_buffer("shift", torch.tensor(self.decision.shift or 0.0), persistent=False)

    @property
    def classes(self) -> list[str]:
        """The names of the classes, in the order of the logits."""
        return list(self.metadata["classes"][0].values())

    @property
    def holds_samples(self) -> bool:
        """Whether the model stores training samples, so that sharing its file would share them.

        It is True if the metadata says so, or any of its modules has a true attribute of this name.
        """
        parts = self.network.modules()
        stated = self.metadata.get("holds_samples", False)
        return stated or any(getattr(part, "holds_samples", False) for part in parts)

    def forward(self, x: Tensor) -> Tensor:
        """Return the logits for samples as they are stored."""
        return self.top(self._encoded(x))

    def features(self, x: Tensor) -> Tensor:
        """Return the features that the classifier is given, for samples as they are stored."""
        return self.network.features(self.preprocess(self._encoded(x)))

    def _encoded(self, x: Tensor) -> Tensor:
        """Pass samples through the codebooks or the frozen backbone, if the model has either."""
        encoded: Tensor = (self.codebooks or self.backbone)(x)
        return encoded

    def top(self, x: Tensor) -> Tensor:
        """Return the logits for inputs that have already passed the frozen backbone or codebooks.

        These are the inputs that training was given. Other models take their samples here.
        """
        logits: Tensor = self.network(self.preprocess(x))
        return logits + self.shift


def assemble(
    trained: Trained,
    name: str,
    split: Split,
    kind: SampleKind | None = None,
    codebooks: Codebooks | None = None,
) -> Model:
    """Build the Model of a finished run, with all the metadata that its file needs.

    `name` is the method's name.
    """
    factory, method = trained.factory, trained.method
    stored = split.train[0].store.metadata
    metadata: Json = {
        "method": name,
        "settings": method.settings.model_dump(mode="json"),
        "network": factory.settings.model_dump(mode="json"),
        "input_shape": stored.get("input_shape", factory.input_shape),
        "shape": list(factory.shape),
        "sources": split.domains,
        "classes": split.classes,
        "partners": len(method.partners()),
    }
    metadata |= _code_metadata(type(method), factory.settings)
    if trained.decision != Decision():
        metadata["decision"] = asdict(trained.decision)
    metadata |= replace(split.schema, categories=factory.categories).to_json()
    if kind:
        metadata |= kind.model_metadata()
    frozen = None
    if factory.settings.frozen:
        frozen = _shared_backbone(factory.settings, metadata["input_shape"], factory.pretrained)
    model = Model(metadata, factory, trained.preprocess, method.network, method.partners(), frozen)
    model.codebooks = codebooks
    metadata["holds_samples"] = model.holds_samples
    return model.eval()


def _code_metadata(kind: type[Method], network: NetworkSettings) -> Json:
    """Return the metadata that says which of the user's code is needed to load a model.

    That may be a DomainBed checkout, or a project's own method or network. If an own method keeps
    the architecture of one of epidg's methods, that method is named instead, and the model loads
    without the user's method.
    """
    needed = {NETWORKS_FOLDER: network.code} if network.code else {}
    metadata: Json = {}
    if kind.code and kind.is_domainbed:
        metadata["checkout"] = kind.code.digest
    elif kind.code:
        builder = next(base for base in kind.__mro__ if "predictor" in vars(base))
        stock = {other: name for name, other in METHODS.items()} | {Method: "agg"}
        stock_bases = [base for base in kind.__mro__ if base in stock and issubclass(base, builder)]
        if stock_bases:
            metadata["predictor"] = stock[stock_bases[0]]
        else:
            needed[METHODS_FOLDER] = kind.code
    if needed:
        metadata["own_code"] = {
            folder: {"file": code.file, "digest": code.outline_digest}
            for folder, code in needed.items()
        }
    return metadata


_LAST_BACKBONE: dict[object, nn.Module] = {}


def _shared_backbone(settings: NetworkSettings, shape: list[int], weights: Pretrained) -> nn.Module:
    """Build a frozen backbone, or return the last one if it has the same settings and weights.

    Building one takes longer than a run on its features, so the runs of a job share it.
    """
    key = type(settings), fingerprint([settings.backbone_identity(), shape]), weights
    if key not in _LAST_BACKBONE:
        _LAST_BACKBONE.clear()
        _LAST_BACKBONE[key] = backbone(settings, shape, weights)
    return _LAST_BACKBONE[key]


def save(model: Model, path: Path, weights_folder: Path | None = None) -> None:
    """Write a model to a .safetensors file.

    With the study's `weights_folder`, a frozen backbone is stored there and not in the file.
    """
    state = {key: value.cpu().contiguous() for key, value in model.state_dict().items()}
    metadata = dict(model.metadata)
    rest, frozen = backbones.separate(state)
    if weights_folder and frozen:
        state, metadata["backbone"] = rest, backbones.store(frozen, weights_folder)
    model_file.write(state, metadata, path)


def load(
    path: Path, with_partners: bool = False, code: OwnCode | None = None, with_backbone: bool = True
) -> Model:
    """Rebuild a Model from its file, in evaluation mode, or raise UserError.

    `with_partners` also loads the domain-specific networks. `code` is the project's, for a model
    with an architecture of the user's. Without its backbone, a frozen model offers only `top`.
    """
    try:
        state, metadata = model_file.read(path, with_backbone)
        if not with_partners:
            state = {k: v for k, v in state.items() if not k.startswith("partners.")}
        name = metadata.get("predictor") or metadata["method"]
        kind = (
            _domainbed_method(metadata, code, path)
            or _own_class(Method, METHODS_FOLDER, metadata, code, path)
            or (METHODS | ADAPTERS)[name]
        )
        network_class = (
            _own_class(NetworkSettings, NETWORKS_FOLDER, metadata, code, path)
            or NETWORKS[metadata["network"]["name"]]
        )
        network = network_class.model_validate(metadata["network"])
        classes = [len(head) for head in metadata["classes"]]
        categories = InputSchema.from_json(metadata).categories
        sources = len(metadata["sources"])
        factory = Factory(network, metadata["shape"], classes, sources, categories=categories)
        if factory.kind == "features" and "preprocess.fill" not in state:
            # The model is from a release that did not fill gaps.
            mean = state["preprocess.mean"]
            state["preprocess.fill"] = mean if network.scaling == "standard" else 0 * mean
        known = {k: v for k, v in metadata["settings"].items() if k in kind.Settings.model_fields}
        predictor = kind.predictor(kind.Settings.model_validate(known), factory)
        partners = nn.ModuleList()
        if with_partners:
            partners.extend(factory.network() for _ in range(metadata["partners"]))
        frozen = None if with_backbone else nn.Identity()
        model = Model(metadata, factory, factory.input(), predictor, partners, frozen)
        model.load_state_dict(state)
    except (BadZipFile, zlib.error):  # an estimator's bytes, in a file from before checksums
        raise model_file.Damaged(path) from None
    except (SafetensorError, OSError, KeyError, ValueError, RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            raise UserError(
                f"There is too little memory to load {path}. Close other programs, or on a "
                "cluster raise `mem_mb` under `resources:`."
            ) from None
        raise UserError(
            f"{path} is missing, damaged or not an epidg model. Check the path, or restore it "
            "from a copy. If a newer epidg made it, upgrade."
        ) from None
    return model.eval()


def _domainbed_method(metadata: Json, code: OwnCode | None, path: Path) -> type[Method] | None:
    """Return the method class of a model that DomainBed trained, or None for any other model.

    It comes from a checkout that a study of the project names. Raise UserError if none has the
    source as it was in training.
    """
    if "checkout" not in metadata:
        return None
    algorithm = metadata["settings"]["algorithm"]
    if code:
        for place in list(code.checkouts):
            with suppress(Unavailable):
                checkout = checkout_at(place, code)
                if checkout.code(algorithm).digest == metadata["checkout"]:
                    return domainbed.bound_to(checkout, algorithm)[0]
    raise UserError(
        f"{path} needs DomainBed's {algorithm}, which is not in the model's file. In the project, "
        f"with the checkout as it was in training, run `epidg export {path}`, and take the .pt2 "
        "file."
    )


def _own_class(
    base: type[T], folder: str, metadata: Json, code: OwnCode | None, path: Path
) -> type[T] | None:
    """Return the project's own method or network class that a model needs, or None if none.

    The code comes from `folder` in the project, never from the model's file. Raise UserError if it
    is missing, or has been edited since training.
    """
    if not (needed := metadata.get("own_code", {}).get(folder)):
        return None
    kind: Any = code and code.find(folder, keyword(Path(needed["file"]).stem), base)
    if kind and kind.code.is_named_by(needed["digest"]):
        return cast(type[T], kind)
    state = "has been edited since" if kind else "is not in the model's file"
    raise UserError(
        f"{path} has an architecture of your own, from {needed['file']}, which {state}. In the "
        f"project, with that file as it was in training, run `epidg export {path}`, and take the "
        ".pt2 file."
    )
