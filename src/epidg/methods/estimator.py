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
    """Which classifier to fit, and the arguments of its constructor."""

    estimator: str  # The classifier's import path, such as `sklearn.svm.LinearSVC`.
    params: Json = {}  # The arguments of its constructor. `random_state` is the run's seed.
    # The most training rows that are used. Of more, a random sample is taken.
    max_samples: PositiveInt = 200_000

    def for_network(self, network: NetworkSettings) -> Self:
        """Check the classifier and its `params`, and return the settings with those normalised.

        It also marks the classifier's package as trusted. Loading a model never calls this.
        """
        kind = _import_classifier(self.estimator)
        names = _parameters_of(kind)
        by_keyword = {keyword(name): name for name in names}
        params = {}
        for written, value in self.params.items():
            name = by_keyword.get(keyword(written))
            if not name:
                raise Refused(
                    "params", f"{kind.__name__} has no '{written}'. {suggest(written, names)}"
                )
            params[name] = typed(value)
        try:  # scikit-learn would check the values only when it fits
            estimator = _construct(kind, params)
            if hasattr(estimator, "_validate_params"):
                estimator._validate_params()
        except (ValueError, TypeError) as error:
            raise Refused("params", str(error)) from None
        TRUSTED.add(kind.__module__.partition(".")[0])
        return self.model_copy(update={"params": params})


def _import_classifier(path: str) -> type:
    """Import the classifier class at a dotted path, or raise Refused with the nearest match."""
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
    problem = "cannot be imported" if kind is None else "is not a classifier"
    raise Refused("estimator", f"'{path}' {problem}. {hint}")


def _parameters_of(kind: type) -> list[str]:
    """Return the names of a class's constructor arguments.

    If the constructor takes `**kwargs`, those of its base classes are included.
    """
    names = []
    for base in kind.__mro__:
        if "__init__" in vars(base):
            arguments = list(inspect.signature(vars(base)["__init__"]).parameters.values())[1:]
            names += [argument.name for argument in arguments if argument.kind not in _UNNAMED]
            if all(argument.kind != argument.VAR_KEYWORD for argument in arguments):
                break
    return names


_UNNAMED = inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD


def _construct(kind: type, params: Json) -> Any:
    """Return `kind(**params)`, with the keys of `class_weight` turned from text into numbers."""
    arguments = dict(params)
    if isinstance(weights := arguments.get("class_weight"), dict):
        arguments["class_weight"] = {typed(label): weight for label, weight in weights.items()}
    return kind(**arguments)


class FittedEstimator(nn.Module):
    """A fitted scikit-learn classifier as a module, whose state is the bytes of a skops file."""

    def __init__(self, classes: int) -> None:
        """Start without an estimator. `keep` or loading a state provides it."""
        super().__init__()
        self.classes, self._packed = classes, b""
        self.estimator: Any = None
        self._holds_rows: bool | None = None

    @property
    def holds_samples(self) -> bool:
        """Whether the estimator stores training rows, so that sharing it would share them."""
        return holds_samples(self.estimator) if self._holds_rows is None else self._holds_rows

    def forward(self, x: Tensor) -> Tensor:
        """Return the estimator's scores as logits, with its predicted class always the highest."""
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
        """Return the serialised estimator as a tensor of bytes, for the `state_dict`."""
        return torch.from_numpy(np.frombuffer(self._packed, np.uint8).copy())

    def set_extra_state(self, state: Tensor) -> None:
        """Load the estimator from a tensor of bytes. Raise UserError for an untrusted class."""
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
        """Take a fitted estimator as this module's, and note whether it holds any of `rows`.

        It is serialised and loaded again, so that what is validated is what the file will hold.
        """
        from skops.io import dumps

        self._packed = dumps(estimator, compression=ZIP_DEFLATED)
        self.set_extra_state(self.get_extra_state())
        self._holds_rows = holds_samples(self.estimator, rows)


def _is_trusted(name: str) -> bool:
    """Return True if a dotted name is a class that a trusted package defines outside its tests.

    Functions are never trusted, and nor are classes that such a package imports from elsewhere.
    """
    if name.partition(".")[0] not in TRUSTED or "test" in name.rpartition(".")[0]:
        return False
    kind = resolve_name(name)
    return inspect.isclass(kind) and kind.__module__.partition(".")[0] in TRUSTED


def _scores(estimator: Any, rows: np.ndarray) -> np.ndarray:
    """Return the estimator's score for each row and class.

    They are log probabilities if it has them, or else its margins, or else 1 for the predicted
    class and 0 for the others.
    """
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
    """Fits any classifier with scikit-learn's interface to the rows of all sources together."""

    title = "scikit-learn"
    tunes_itself = True
    competitor = False
    needs_rows = fits_once = own_threshold = True
    Settings = EstimatorSettings

    def __init__(self, settings: EstimatorSettings, factory: Factory) -> None:
        """Build the empty predictor, and keep the run's seed for the classifier."""
        super().__init__(settings, factory)
        self.seed = factory.seed % 2**32

    @classmethod
    def predictor(cls, settings: EstimatorSettings, factory: Factory) -> Network:
        """Build a network that flattens its input for an estimator that is yet to be fitted."""
        return on_rows(FittedEstimator(factory.classes[0]), factory)

    def fit(self, draw: Callable[[int], list[Batch]]) -> Iterator[Json]:
        """Fit the classifier to the pooled training rows, and yield once: it has no choices."""
        kind, head = _import_classifier(self.settings.estimator), self.network.classifier()
        assert isinstance(head, FittedEstimator)
        seeded = {"random_state": self.seed} if "random_state" in _parameters_of(kind) else {}
        estimator = _construct(kind, seeded | self.settings.params)
        rows, labels = pooled_rows(draw(self.settings.max_samples))
        estimator.fit(rows, labels)
        head.keep(estimator, rows)
        yield {}
