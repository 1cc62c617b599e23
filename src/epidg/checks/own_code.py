"""Run the self-check on a project's own methods and networks, for `epidg check`."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from epidg.checks import selfcheck
from epidg.core.own_code import METHODS_FOLDER, NETWORKS_FOLDER, Code, OwnCode
from epidg.core.wording import join_truncated
from epidg.errors import UserError
from epidg.methods import METHODS, Combining, Method, MethodSettings
from epidg.networks import NetworkSettings
from epidg.plan.plan import Plan
from epidg.settings import keyword
from epidg.study.study import Study


def try_methods(study: Study) -> Iterator[str]:
    """Test each user-written method of the study on generated data, and yield a line for each.

    The line names the checks that it passed, like `methods/mine.py learns, repeats exactly`.
    """
    for spec in {spec.kind: spec for spec in study.specs if spec.own}.values():
        yield _try_method(spec.kind, study.code, spec.settings)


def try_networks(plan: Plan, width: int) -> Iterator[str]:
    """Test each user-written network of the study, and yield a line on the checks that it passed.

    It is trained briefly on generated samples of the shape that the study's data has. `width` is
    the number of features in a row, or 0 if that is not known.
    """
    specs, code = plan.study.specs, plan.study.code
    networks = {spec.network.name: spec.network for spec in specs if spec.network.code}
    for network in networks.values():
        shape = plan.data.input_shape(network, width)
        yield _passed(network.code, selfcheck.of_network(network, METHODS["agg"], code, shape))


def try_file(file: Path) -> str:
    """Test the user's method or network in `file`, and return a line on the checks that it passed.

    It is trained briefly on generated data. A check that fails raises UserError.
    """
    code, folder, name = OwnCode(), file.parent.name, keyword(file.stem)
    try:
        if folder == METHODS_FOLDER and (method := code.find(folder, name, Method)):
            return _try_method(method, code)
        if folder == NETWORKS_FOLDER and (network := code.find(folder, name, NetworkSettings)):
            return _passed(
                network.code, selfcheck.of_network(network(name=name), METHODS["agg"], code)
            )
        raise UserError(f"{file} is not in this project's {METHODS_FOLDER}/ or {NETWORKS_FOLDER}/.")
    except ValidationError as invalid:
        setting = join_truncated(invalid.errors()[0]["loc"])
        raise UserError(
            f"{file}: the setting `{setting}` has no valid default. "
            "Give it one, or check a study that sets it."
        ) from None


def _try_method(kind: type[Method], code: OwnCode, given: MethodSettings | None = None) -> str:
    """Train a user's method on generated data, and return a line on the checks that it passed.

    Of the `given` settings, only those without a default are used, because the others may suit only
    the study's own length and network. A DomainBed algorithm is given them all.
    """
    if kind.is_domainbed and given:
        return f"{kind.title} {', '.join(selfcheck.of_method(kind, given, code))}."
    if kind.fits_once and issubclass(kind.Settings, Combining):
        return f"{kind.title} is built from other runs, so only a launch can try it."
    required = {name for name, field in kind.Settings.model_fields.items() if field.is_required()}
    settings = kind.Settings.model_validate(given.model_dump(include=required) if given else {})
    return _passed(kind.code, selfcheck.of_method(kind, settings, code))


def _passed(code: Code | None, checks: Iterator[str]) -> str:
    """Run the checks, and return a sentence like `methods/mine.py learns, repeats exactly`."""
    assert code
    return f"{code.file} {', '.join(checks)}."
