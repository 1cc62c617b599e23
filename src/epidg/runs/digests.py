"""The digests of a study's own data and weights: `results/<study>/data.json`.

The file travels with the project, so a clone without the data plans the same runs.
"""

from dataclasses import asdict, dataclass
from pathlib import Path

from epidg.core.errors import Unavailable
from epidg.core.files import Json, fingerprint, read_json, write_json
from epidg.core.project import RESULTS
from epidg.data.dataset import Dataset, Identity
from epidg.data.hashes import Hashes
from epidg.networks import pretrained
from epidg.runs.protocols import splits_of
from epidg.runs.study import Study
from epidg.runs.validation import refuse_too_many


@dataclass(frozen=True)
class Digests:
    data: Identity
    weights: dict[str, str]  # a local file's digest, by the study's spelling of its path

    @classmethod
    def from_json(cls, content: Json) -> "Digests":
        return cls(Identity(**content["data"]), content["weights"])


def identify(study: Study, dataset: Dataset) -> Digests:
    path = _file(study)
    recorded = read_json(path) if path.exists() else {}
    absent = dataset.by_content and dataset.missing_everything()
    if absent and recorded.get("dataset") == _which(study):
        data = Identity(**recorded["data"])
    else:
        try:
            data = dataset.identity()
        except Unavailable as error:
            raise Unavailable(f"{study.document.where(['dataset'])}: {error}") from None

    refuse_too_many(study, splits_of(study, list(data.digests)))
    weights = {}
    hashes = Hashes("weights", study.name)
    for column in study.every_trial():
        name, file = column.network.weights, pretrained.local_file(column.network)
        if file and file.is_file():
            weights[name] = hashes.of(file)[:16]
        elif file and name in recorded.get("weights", {}):
            weights[name] = recorded["weights"][name]
        elif file:
            problem = pretrained.unavailable(column.network, "there is no such file")
            raise Unavailable(f"{study.document.where(['network'])}: {problem}")
    hashes.save()
    return Digests(data, weights)


def record(study: Study, dataset: Dataset, digests: Digests) -> None:
    """Only the controller calls this, once it holds the project's lock."""
    path, content = _file(study), {"dataset": _which(study), **asdict(digests)}
    present = dataset.by_content and not dataset.missing_everything()
    if (present or digests.weights) and not (path.exists() and read_json(path) == content):
        write_json(path, content)


def changed_domains(study: Study, data: Identity) -> list[str]:
    """Those whose digests are not the recorded ones."""
    recorded = read_json(_file(study))["data"]["digests"] if _file(study).exists() else {}
    return [
        name for name, digest in data.digests.items() if recorded and recorded.get(name) != digest
    ]


def _file(study: Study) -> Path:
    return RESULTS / study.name / "data.json"


def _which(study: Study) -> str:
    """Digests recorded for one path must not stand in for a misspelt other one."""
    source = study.source
    return source if isinstance(source, str) else fingerprint(source.identity())
