"""Check that each method and its network suit the data and the protocol."""

from epidg.core.wording import join_truncated
from epidg.data.dataset import Identity
from epidg.data.kinds import SampleKind
from epidg.methods import METHODS
from epidg.networks.conv1d import Conv1d
from epidg.networks.hub import Timm
from epidg.networks.small import FromScratch
from epidg.study.protocols import Splits
from epidg.study.specs import MethodSpec
from epidg.study.study import Study


def check_methods(study: Study, splits: Splits, data: Identity) -> None:
    """Raise UserError if any trial of any method cannot be trained on this data as it is split."""
    kind = data.sample_kind
    fewest = min(splits, key=len)
    for spec in study.every_trial():
        _check_needs(study, spec, fewest, kind)
        _check_checkpoint(study, spec)
        _check_network(study, spec, kind)
        _check_inputs(study, spec, data)
        _check_shared_start(study, spec)
        if study.leaves_sources_out and len(fewest) - 1 < spec.settings.min_sources:
            raise study.error(
                ["search", "select"],
                f"leaving one of {', '.join(fewest)} out leaves too few sources for "
                f"{spec.title}. Use `select: validation`.",
            )


def _check_needs(study: Study, spec: MethodSpec, fewest: tuple[str, ...], kind: SampleKind) -> None:
    """Raise UserError if a method does not suit the kind of sample, the protocol or the sources.

    `fewest` are the sources of the split that has the fewest.
    """
    place, title = ("methods", spec.label), spec.title
    if len(fewest) < spec.settings.min_sources:
        cure = "Use another protocol" if study.protocol.one_source_at_a_time else "Add a domain"
        raise study.error(
            place,
            f"{title} needs {spec.settings.min_sources} or more source domains, but would train "
            f"on {', '.join(fewest)} alone. {cure}, or remove the method.",
        )
    if kind.form != "images" or spec.network.frozen:
        given = "a frozen network gives it cached features"
        if kind.form != "images":
            given = f"the data is {kind.name}"
        if spec.settings.needs_pixels:
            raise study.error(place, f"{title} needs images, not features, and {given}. Remove it.")
        for key in ("augment", "validate_augment"):
            if getattr(spec.train, key):
                raise study.error(
                    place,
                    f"augmentation needs images, not features, and {given}. "
                    f"Give this method `train: {{{key}: []}}`.",
                )
    if not spec.network.takes(kind):
        wanted = "windows of time steps by channels" if spec.network.needs_windows else "images"
        raise study.error(
            ["network"],
            f"{spec.network.name} takes {wanted}, but the data is {kind.name}. "
            f"Use `network: {{name: {kind.suggested_network}}}`.",
        )
    if not study.protocol.shares_classes and spec.settings.needs_shared_classes:
        suitable = [name for name, m in METHODS.items() if not m.Settings().needs_shared_classes]
        raise study.error(
            place,
            f"{title} needs the sources to share their classes, which `protocol: transfer` does "
            f"not assume. Choose from: {', '.join(suitable)}.",
        )
    if spec.kind.is_untrained and study.protocol.shares_classes:
        raise study.error(place, "this is the baseline of `protocol: transfer` only. Remove it.")
    if "mean" in study.settings.probe.features and spec.network.sees_rows(kind):
        raise study.error(
            ["probe", "features"],
            "given features and trained ones differ in width, so they have no mean. Remove `mean`.",
        )


def _check_checkpoint(study: Study, spec: MethodSpec) -> None:
    """Raise UserError if a method's choice of checkpoint does not suit its averaging or split."""
    place, train = ("methods", spec.label), spec.train
    if train.checkpoint == "last" and train.average.use != "none":
        raise study.error(
            place,
            f"{spec.title} averages its weights, so the last step is not its result. "
            "Give it `train: {checkpoint: best}`, or remove the averaging.",
        )
    if study.settings.split.validates:
        return
    if spec.kind.fits_once:
        raise study.error(place, f"{spec.title} needs validation data. Use another `split`.")
    if train.checkpoint != "last":
        raise study.error(
            ["split"],
            f"without validation data, no checkpoint of {spec.title} can be chosen. "
            "Set `train: {checkpoint: last}`, or use another `split`.",
        )


def _check_network(study: Study, spec: MethodSpec, kind: SampleKind) -> None:
    """Raise UserError if a network's weights, colours or head do not suit the method or data."""
    place, network = ("methods", spec.label), spec.network
    if isinstance(network, Timm) and (missing := network.keys_not_published()):
        raise study.error(
            ["network", "weights"],
            f"'{network.weights}' are not the weights of {network.model}: they lack "
            f"{join_truncated(missing, 3)}. Remove `weights`, or give that model's.",
        )
    if not isinstance(network, FromScratch):
        return
    builds_own_predictor = spec.kind.needs_rows
    if builds_own_predictor and network.colours != "rgb" and not network.frozen:
        raise study.error(
            place, f"{spec.title} takes all colours. Give it `network: {{colours: rgb}}`."
        )
    if network.head == "logistic" and (spec.settings.needs_linear_head or builds_own_predictor):
        raise study.error(
            place,
            f"{spec.title} needs a logit for each class. Give it `network: {{head: softmax}}`.",
        )
    for key in ("colours", "pixel_mean", "pixel_std"):
        if kind.form != "images" and key in network.changed():
            raise study.error(["network", key], "this is for images only. Remove it.")


def _check_inputs(study: Study, spec: MethodSpec, data: Identity) -> None:
    """Raise UserError if a network's freezing, scaling or kernels do not suit the data."""
    network, place = spec.network, ("methods", spec.label, "network")
    if network.frozen and (network.needs_windows or data.sample_kind.uses_codebooks):
        raise study.error(place, f"a network for {data.kind} cannot be frozen. Remove `frozen`.")
    if not data.sample_kind.uses_codebooks and "words" in network.changed():
        raise study.error(["network", "words"], "this is for videos only. Remove it.")
    if isinstance(network, Conv1d) and network.steps_left(data.shape[0]) < 1:
        raise study.error(
            ["network"],
            f"windows of {data.shape[0]} time steps are too short for these convolutions. "
            "Lower `kernel`, or give fewer `filters`.",
        )
    if network.frozen and (data.schema.categories or data.read_report.get("gaps")):
        raise study.error(place, "a frozen network takes no gaps or categories. Remove `frozen`.")
    if network.scaling in ("hellinger", "tfidf") and data.schema.categories:
        raise study.error(
            place, f"`scaling: {network.scaling}` is for counts, not categories. Remove it."
        )


def _check_shared_start(study: Study, spec: MethodSpec) -> None:
    """Raise UserError if a method would average trials that start from different weights."""
    space = spec.member.search.space if spec.member and spec.member.search else {}
    for key in space:
        if key.startswith("network.") and key != "network.dropout":
            raise study.error(
                ("methods", spec.label),
                f"{spec.title} combines trials that start from the same weights, and the search "
                f"changes `{key}`. Take that out of the search.",
            )
