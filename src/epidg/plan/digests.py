"""The digests (checksums) of a study's own data and weights: `results/<study>/data.json`.

The file goes into git, so a clone of the project plans the same runs even without the data.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from epidg.core.files import Json, fingerprint, read_json, write_json
from epidg.core.text import slug
from epidg.data.dataset import Dataset, Identity
from epidg.data.hashes import Hashes, save_all
from epidg.data.readers.table import label_text
from epidg.errors import Unavailable
from epidg.networks import NetworkSettings, pretrained
from epidg.project import RESULTS
from epidg.study.study import Study
from epidg.study.validation import refuse_too_many


@dataclass(frozen=True)
class Digests:
    """What identifies a study's inputs: its data, and any local files of pretrained weights."""

    data: Identity
    weights: dict[str, str]  # a local file's digest, by the study's spelling of its path

    @classmethod
    def from_json(cls, content: Json) -> "Digests":
        """Rebuild the checksums of a study's data and weights from the dict that `to_json` made."""
        return cls(Identity.from_json(content["data"]), content["weights"])

    def to_json(self) -> Json:
        """Return the digests as plain JSON values."""
        return {"data": self.data.to_json(), "weights": self.weights}


def of_data(study: Study, dataset: Dataset) -> Identity:
    """Return the dataset's digests and counts, adjusted to the study's existing records.

    A digest covers neither a domain's name nor its columns' names, but stored runs depend on both.
    So a domain keeps the name that its runs have, and gets a new digest if its columns were
    renamed.
    """
    data, records = dataset.identity(), RESULTS / study.name / "domains"
    if not data.read_report:
        return data
    short = {domain: label_text(domain) for domain in data.digests}
    # The first release dropped the zeros of `007`. Where it has runs, that name stays.
    names = {
        domain: name
        if list(short.values()).count(name) == 1 and any(records.glob(f"{slug(name)}-*"))
        else domain
        for domain, name in short.items()
    }
    columns, digests = data.schema.feature_names, {}

    def recorded(domain: str, digest: str) -> Json:
        """Return the stored facts about the domain whose data has this checksum, or {} if none.

        They come from an earlier launch of the study, and include the names of its feature columns.
        """
        store = dataset.store_path(replace(data, digests={domain: digest}), domain, 0)
        return read_json(file) if (file := records / f"{store.name}.json").exists() else {}

    for domain, digest in data.digests.items():
        # A model that knows the columns by other names must not be taken for this one.
        renamed, earlier = fingerprint([digest, columns]), recorded(names[domain], digest)
        is_renamed = earlier.get("feature_names", columns) != columns
        is_renamed |= not earlier and bool(recorded(names[domain], renamed))
        digests[names[domain]] = renamed if columns and is_renamed else digest
    counts = {names[domain]: counted for domain, counted in data.counts.items()}

    def renamed_pairs(pairs: Json) -> Json:
        """Rename the domains in both levels of a `{domain: {domain: value}}` mapping."""
        return {names[d]: {names[o]: v for o, v in others.items()} for d, others in pairs.items()}

    overlaps, shared = renamed_pairs(data.overlaps), renamed_pairs(data.shared_groups)
    return replace(data, digests=digests, counts=counts, overlaps=overlaps, shared_groups=shared)


def identify(study: Study, dataset: Dataset) -> Digests:
    """Compute the digests of a study's data and weights, or read them if the files are absent.

    They are read from the study's `data.json`. Raise Unavailable if that lacks them too.
    """
    path = _file(study)
    recorded = read_json(path) if path.exists() else {}
    absent = dataset.by_content and dataset.missing_everything()
    if absent and recorded.get("dataset") == _dataset_key(study):
        data = Identity.from_json(recorded["data"])
    else:
        try:
            data = of_data(study, dataset)
        except Unavailable as error:
            raise Unavailable(f"{study.document.where(['dataset'])}: {error}") from None

    refuse_too_many(study, study.protocol.splits(list(data.digests)))
    return Digests(data, _digests_of_weights(study, recorded.get("weights", {})))


def _digests_of_weights(study: Study, recorded: dict[str, str]) -> dict[str, str]:
    """Return a digest for each local file of weights. An absent file keeps its recorded one."""
    digests: dict[str, str] = {}
    hashes = Hashes("weights", study.name)
    for network in {column.network_key: column.network for column in study.every_trial()}.values():
        name, file = network.weights, pretrained.local_file(network)
        if file and file.is_file():
            digest = hashes.of(file)[:16]
            if _was_once_ignored(network, file, digest, hashes):
                # Its stored runs began from random weights, and must not be taken for finished.
                digests[name] = fingerprint([digest, "loaded in full"])
            else:
                digests.setdefault(name, digest)
        elif file and name in recorded:
            digests[name] = recorded[name]
        elif file:
            problem = pretrained.no_such_file(network)
            raise Unavailable(f"{study.document.where(['network'])}: {problem}")
    hashes.save_later()
    return digests


def _was_once_ignored(network: NetworkSettings, file: Path, digest: str, hashes: Hashes) -> bool:
    """Return True if an earlier release failed to load this file's weights into the network.

    The answer is cached, because finding it means building the network.
    """
    key = fingerprint([network.changed(), network.code and network.code.digest])
    answer = hashes.recall(key, digest) or hashes.remember(
        key, digest, {"ignored": pretrained.was_once_ignored(network, file)}
    )
    return bool(answer["ignored"])


def record(study: Study, dataset: Dataset, digests: Digests) -> None:
    """Write the study's `data.json` if it has changed. Call this only when work starts."""
    save_all()
    shared = replace(digests, data=digests.data.shareable())  # the file goes into git
    path, content = _file(study), {"dataset": _dataset_key(study), **shared.to_json()}
    present = dataset.by_content and not dataset.missing_everything()
    if (present or digests.weights) and not (path.exists() and read_json(path) == content):
        write_json(path, content)


def changed_domains(study: Study, data: Identity) -> list[str]:
    """Return the domains whose digests differ from those in the study's `data.json`."""
    recorded = read_json(_file(study))["data"]["digests"] if _file(study).exists() else {}
    return [
        name for name, digest in data.digests.items() if recorded and recorded.get(name) != digest
    ]


def _file(study: Study) -> Path:
    """Return the path of the study's `data.json`."""
    return RESULTS / study.name / "data.json"


def _dataset_key(study: Study) -> str:
    """Return the benchmark's name, or a fingerprint of the study's `dataset` settings.

    It is stored with the digests, so that they are not reused when the study names another path.
    """
    source = study.source
    return source if isinstance(source, str) else fingerprint(source.identity())
