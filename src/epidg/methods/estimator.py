"""`method: sklearn`: any classifier with scikit-learn's interface, fitted on the pooled sources.

It is stored with skops inside the model's file, so that loading it runs no code from that file.
"""

import inspect
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from pkgutil import resolve_name
from typing import Any, Self
from zipfile import ZIP_DEFLATED

import numpy as np
import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from epidg.core.files import Json
from epidg.core.wording import suggest
from epidg.errors import UserError
from epidg.methods.method import Batch, Method
from epidg.methods.parts import NEVER, on_rows, pooled_rows
from epidg.methods.settings import MethodSettings
from epidg.methods.stored_samples import holds_samples
from epidg.networks import Network, NetworkSettings
from epidg.networks.factory import Factory
from epidg.settings import Refused, keyword, typed

# The packages whose classes a model's file may hold. A study adds that of its own estimator.
TRUSTED = {"sklearn", "lightgbm", "xgboost", "catboost", "collections"}


class EstimatorSettings(MethodSettings):
    estimator: str  # The classifier's import path, such as `sklearn.svm.LinearSVC`.
    params: Json = {}  # The arguments of its constructor. `random_state` is the run's seed.
    # The most training rows that are used. Of more, a random sample is taken.
    max_samples: PositiveInt = 200_000

    def for_network(self, network: NetworkSettings) -> Self:
        """Check the class and its parameters. Loading a model never gets here."""
        kind = _classifier_called(self.estimator)
        names, params = _parameters_of(kind), {}
        for written, value in self.params.items():
            if not (name := {keyword(name): name for name in names}.get(keyword(written))):
                raise Refused(
                    "params", f"{kind.__name__} has no '{written}'. {suggest(written, names)}"
                )
            params[name] = typed(value)
        try:  # scikit-learn would check the values only when it fits
            getattr(_built(kind, params), "_validate_params", lambda: None)()
        except (ValueError, TypeError) as error:
            raise Refused("params", str(error)) from None
        TRUSTED.add(kind.__module__.partition(".")[0])
        return self.model_copy(update={"params": params})


def _classifier_called(path: str) -> type:
    from sklearn.base import RegressorMixin
    from sklearn.utils import all_estimators

    try:
        kind = resolve_name(path)
    except (ImportError, AttributeError, ValueError):
        kind = None
    has_interface = hasattr(kind, "fit") and hasattr(kind, "predict")
    if inspect.isclass(kind) and has_interface and not issubclass(kind, RegressorMixin):
        return kind
    paths = {
        name: f"{known.__module__.partition('._')[0]}.{name}"
        for name, known in all_estimators("classifier")
    }
    nearest = get_close_matches(path.rpartition(".")[2], paths, 1)
    hint = f"Did you mean '{paths[nearest[0]]}'?" if nearest else "Is its package installed?"
    problem = "cannot be imported" if kind is None else "is no classifier"
    raise Refused("estimator", f"'{path}' {problem}. {hint}")


def _parameters_of(kind: type) -> list[str]:
    """Return the named arguments of its constructor, and of those that it passes `**kwargs` to."""
    names = []
    for base in kind.__mro__:
        if "__init__" in vars(base):
            arguments = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
            names += [one.name for one in arguments if one.kind not in _UNNAMED]
            if all(one.kind != one.VAR_KEYWORD for one in arguments):
                break
    return names


_UNNAMED = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD


def _built(kind: type, params: Json) -> Any:
    """Call the constructor. The keys of `class_weight` are numbers, which a study holds as text."""
    arguments = dict(params)
    if isinstance(weights := arguments.get("class_weight"), dict):
        arguments["class_weight"] = {typed(label): weight for label, weight in weights.items()}
    return kind(**arguments)


class FittedEstimator(nn.Module):
    """A classifier's scores as logits. Its state is the bytes of a skops file."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.classes, self._packed = classes, b""
        self.estimator: Any = None
        self._holds_rows: bool | None = None

    @property
    def holds_samples(self) -> bool:
        return holds_samples(self.estimator) if self._holds_rows is None else self._holds_rows

    def forward(self, x: Tensor) -> Tensor:
        if torch.compiler.is_exporting():
            raise UserError("A scikit-learn estimator cannot be exported as a program.")
        rows, estimator = x.detach().float().cpu().numpy(), self.estimator
        logits = np.full((len(rows), self.classes), NEVER)
        logits[:, estimator.classes_] = _scores(estimator, rows)
        # An SVM's probabilities can disagree with its answers, and a vote can be tied.
        answers, places = np.ravel(estimator.predict(rows)).astype(int), np.arange(len(rows))
        highest = logits.max(1)
        logits[places, answers] = highest + 1e-5 * np.maximum(1, abs(highest))
        return torch.from_numpy(logits).float().to(x.device)

    def get_extra_state(self) -> Tensor:
        return torch.from_numpy(np.frombuffer(self._packed, np.uint8).copy())

    def set_extra_state(self, state: Tensor) -> None:
        from skops.io import get_untrusted_types, loads

        self._packed = state.cpu().numpy().tobytes()
        types = get_untrusted_types(data=self._packed)
        if refused := [name for name in types if not _is_trusted(name)]:
            raise UserError(
                f"This model holds {refused[0]}, which epidg does not load. It loads the classes "
                f"of {', '.join(sorted(TRUSTED))}. To trust another package, first call "
                "`epidg.trust('PACKAGE')`."
            )
        self.estimator = loads(self._packed, trusted=types)

    def keep(self, estimator: Any, rows: np.ndarray) -> None:
        """Store it and load it again, so that what is validated is what the file will hold."""
        from skops.io import dumps

        self._packed = dumps(estimator, compression=ZIP_DEFLATED)
        self.set_extra_state(self.get_extra_state())
        self._holds_rows = holds_samples(self.estimator, rows)


def _is_trusted(name: str) -> bool:
    """A trusted module's other members, such as the functions that it imports, are not."""
    if name.partition(".")[0] not in TRUSTED or "test" in name.rpartition(".")[0]:
        return False
    kind = resolve_name(name)
    return inspect.isclass(kind) and kind.__module__.partition(".")[0] in TRUSTED


def _scores(estimator: Any, rows: np.ndarray) -> np.ndarray:
    classes = len(estimator.classes_)
    if hasattr(estimator, "predict_proba"):
        return np.asarray(np.log(estimator.predict_proba(rows).astype(float).clip(min=1e-12)))
    if hasattr(estimator, "decision_function"):
        margins = estimator.decision_function(rows)
        if margins.ndim == 1:
            return np.stack([np.zeros_like(margins), margins], axis=1)
        if margins.shape[1] == classes:
            return np.asarray(margins)
    return np.asarray(np.ravel(estimator.predict(rows))[:, None] == estimator.classes_, float)


class Estimator(Method):
    title = "scikit-learn"
    competitor = False
    needs_rows = fits_once = own_threshold = True
    Settings = EstimatorSettings

    def __init__(self, settings: EstimatorSettings, factory: Factory) -> None:
        super().__init__(settings, factory)
        self.seed = factory.seed % 2**32

    @classmethod
    def predictor(cls, settings: EstimatorSettings, factory: Factory) -> Network:
        return on_rows(FittedEstimator(factory.classes[0]), factory)

    def fit(self, draw: Callable[[int], list[Batch]]) -> Iterator[Json]:
        kind, head = _classifier_called(self.settings.estimator), self.network.classifier()
        assert isinstance(head, FittedEstimator)
        seeded = {"random_state": self.seed} if "random_state" in _parameters_of(kind) else {}
        estimator = _built(kind, seeded | self.settings.params)
        rows, labels = pooled_rows(draw(self.settings.max_samples))
        estimator.fit(rows, labels)
        head.keep(estimator, rows)
        yield {}
