"""Resolve each entry under a study's `methods:` into all the settings of its runs."""

from dataclasses import replace

from epidg.core.files import Json
from epidg.core.own_code import METHODS_FOLDER, NETWORKS_FOLDER, OwnCode
from epidg.core.wording import suggest
from epidg.errors import UserError
from epidg.methods import ADAPTERS, METHODS, Combining, Method, domainbed
from epidg.methods.domainbed import hparams
from epidg.methods.domainbed.checkout import checkout_at
from epidg.methods.method import refuse_old_hook
from epidg.networks import NETWORKS, NetworkSettings
from epidg.settings import Document, Place, Refused, Settings, keyword
from epidg.study import ablations
from epidg.study.keys import Overrides, StudySettings
from epidg.study.search import NESTED, Search, SearchSettings
from epidg.study.specs import MethodSpec
from epidg.training.settings import TrainSettings


class SpecReader:
    """Turns the entries under a study's `methods:` into `MethodSpec`s."""

    def __init__(self, document: Document, settings: StudySettings, code: OwnCode) -> None:
        """Parse the study's shared `network`, which each entry starts from."""
        self.document, self.settings, self.code = document, settings, code
        self.network = self._network({}, ())

    def spec(self, label: str, entry: Json) -> MethodSpec:
        """Resolve one entry under `methods:` into all the settings of its runs."""
        if any(keyword(key) == "settings_from" for key in entry):
            return self._ablation(label, entry)
        return self._column(label, entry)

    def _ablation(self, label: str, entry: Json) -> MethodSpec:
        """Resolve an entry with `settings_from`. It starts from the other column's entry."""
        place = ("methods", label, "settings_from")
        written = {keyword(key): value for key, value in entry.items()}
        name, columns = str(written["settings_from"]), self.settings.methods
        if name not in columns:
            raise self.document.error(place, f"`methods` has no '{name}'. {suggest(name, columns)}")
        is_ablation = "settings_from" in map(keyword, columns[name])
        other = None if is_ablation else self._column(name, columns[name])
        if not (other and other.search):
            raise self.document.error(
                place, f"{name} has no search. Name a column that has one, or give it a `search`."
            )
        if "search" in written:
            raise self.document.error(
                place, "a column with `settings_from` has no `search` of its own. Remove one."
            )
        method = keyword(written.get("method") or label)
        kind = self._method_named(method)
        if not (kind or "method" in written):
            method, kind = other.method, other.kind
        filled = entry if "method" in written else {"method": method} | entry
        if kind:
            filled = ablations.inherited_entry(
                filled, other.entry, kind.Settings, other.kind.Settings
            )
        spec = self._column(label, filled)
        if spec.member:
            raise self.document.error(place, f"{spec.title} combines all trials. Remove this key.")
        return replace(spec, entry=entry, search=None, settings_from=name)

    def _method_named(self, name: str) -> type[Method] | None:
        """Find a method. The project's comes first, so that no later stock method replaces it."""
        return self.code.find(METHODS_FOLDER, name, Method) or (METHODS | ADAPTERS).get(name)

    def _column(self, label: str, entry: Json) -> MethodSpec:
        """Resolve an entry without `settings_from`, by laying it over the study's settings."""
        place = ("methods", label)
        given = dict(entry)
        taken = {keyword(k): given.pop(k) for k in list(given) if keyword(k) in _ENTRY_KEYS}
        method = keyword(written := taken.get("method") or label)
        users_class = self.code.find(METHODS_FOLDER, method, Method)
        if not (kind := self._method_named(method)):
            hint = suggest(method, [*self.code.files(METHODS_FOLDER), *METHODS, *ADAPTERS])
            tip = "" if "method" in taken else " If it is a column's label, add `method: NAME`."
            raise self.document.error(
                (*place, "method") if "method" in taken else place,
                f"unknown method '{written}'. {hint}{tip}",
            )
        refuse_old_hook(kind)
        if "title" in taken and "title" in kind.Settings.model_fields:  # the method's own
            given["title"] = taken.pop("title")
        self._refuse_unknown_keys(given, kind.Settings, place)
        changes = self.document.parse(Overrides, taken, place)
        recipe = _merged(_merged(self.settings.train, kind.recipe), changes.train)
        train = self.document.parse(TrainSettings, recipe, (*place, "train"), ["train"])
        network = self._network(changes.network, place)
        if kind.needs_rows and network.needs_images:
            network = network.model_copy(update={"frozen": True})  # the table's notes say so
        try:
            settings = self.document.parse(kind.Settings, given, place)
            settings = settings.for_run(train.steps).for_network(network)
            if isinstance(settings, hparams.DomainBedSettings):
                kind, settings = self._from_checkout(label, settings, train, network)
                users_class, batch = kind, settings.all_hparams["batch_size"]
                train = train.model_copy(update={"batch_per_domain": batch})
        except Refused as refusal:
            raise self.document.error((*place, refusal.key), str(refusal)) from None
        title = (vars(kind).get("title") or method) if label == method else label
        spec = MethodSpec(
            label, method, settings, network, train, changes.title or title, users_class
        )
        spec = replace(spec, entry=entry)
        if isinstance(settings, Combining):
            member = self._member(spec, settings, taken)
            return replace(spec, member=member, network=member.network)
        shared = self.settings.search or SearchSettings()
        space = shared.space | changes.search
        if not spec.needs_search:
            space = {k: v for k, v in space.items() if "." in k and spec.is_affected_by(k)}
        if refused := changes.search.keys() - space.keys():
            raise self.document.error(
                (*place, "search"),
                f"{title} is not searched over `{min(refused)}`. List the values of its own "
                "settings in its entry, or search an estimator's as `params.NAME`.",
            )
        return replace(spec, search=Search(space, shared.trials)) if space else spec

    def _from_checkout(
        self,
        label: str,
        settings: hparams.DomainBedSettings,
        train: TrainSettings,
        network: NetworkSettings,
    ) -> tuple[type[Method], hparams.DomainBedSettings]:
        """Return a DomainBed algorithm's class from the user's checkout, and its full settings.

        The study's learning rate, batch size and the like are passed on as its hyperparameters.
        """
        if not settings.checkout:
            raise Refused("checkout", "this key is required. Give the path of your DomainBed.")
        checkout = checkout_at(settings.checkout, self.code)
        kind, algorithm = domainbed.bound_to(checkout, settings.algorithm or label)
        from_study = {
            "lr": train.lr,
            "weight_decay": train.weight_decay,
            "batch_size": train.batch_per_domain,
            "class_balanced": train.balance == "classes",
            "freeze_bn": network.batch_norm == "frozen",
        }
        if "dropout" in network.model_fields_set:  # the network applies it, so the adapter must not
            from_study["resnet_dropout"] = 0.0
        settings = settings.model_copy(update={"algorithm": algorithm})
        return kind, hparams.filled(settings, checkout, from_study)

    def _member(self, spec: MethodSpec, settings: Combining, changes: Json) -> MethodSpec:
        """Return the settings of the runs whose weights a method like DiWA averages.

        They are those of the method that `settings.of` names, with a search that gives several
        trials. `changes` are the `train`, `network` and `search` of `spec`'s entry, which apply to
        those runs.
        """
        written = self.settings.methods.get(settings.of, {})
        entry = {"method": settings.of} | {keyword(key): value for key, value in written.items()}
        place, name = ("methods", spec.label, "of"), keyword(entry["method"])
        kind = self.code.find(METHODS_FOLDER, name, Method) or METHODS.get(name)
        if not kind or kind.fits_once or "predictor" in _overridden_by(kind):
            raise self.document.error(
                place,
                f"'{settings.of}' is not a method that trains the study's network. Try `erm`.",
            )
        for part in ("train", "network", "search"):
            if changes.get(part):
                entry[part] = _merged(_as_keys(entry.get(part)), _as_keys(changes[part]))
        member = self.spec(spec.label, entry)
        if not member.search:
            member = self.spec(
                spec.label, entry | {"search": settings.usual_search(member.train.lr)}
            )
        if not (member.search and member.search.budget > 1):
            raise self.document.error(
                ("methods", spec.label),
                f"{spec.title} needs several trials. Give its `search` lists of values, or set "
                "`search: {trials: 20}` in the study.",
            )
        return replace(member, title=getattr(kind, "title", name))

    def _refuse_unknown_keys(self, given: Json, kind: type[Settings], place: Place) -> None:
        """Raise UserError for a key in `given` that is not a setting of `kind`, with a hint."""
        outer: dict[str, type[Settings]] = {"train": TrainSettings, "network": type(self.network)}
        for key in given:
            if keyword(key) not in kind.model_fields:
                home = [name for name, part in outer.items() if keyword(key) in part.model_fields]
                hint = suggest(keyword(key), [*kind.model_fields, *_ENTRY_KEYS])
                hint = f"Write `{home[0]}: {{{key}: ...}}`." if home else hint
                raise self.document.error((*place, key), f"unknown key. {hint}")

    def ablation_trial(self, spec: MethodSpec, other: MethodSpec, values: Json) -> MethodSpec:
        """Return the settings of `spec` if the search of the method `other` chooses these `values`.

        `spec` copies from `other` through `settings_from`. It takes only the values that affect it
        and that its own entry does not give.
        """
        kinds = spec.kind.Settings, other.kind.Settings
        taken = {
            key: value
            for key, value in values.items()
            if spec.is_affected_by(key) and ablations.is_taken(key, spec.entry, *kinds)
        }
        return self.trial(spec, taken)

    def trial(self, spec: MethodSpec, values: Json) -> MethodSpec:
        """Return a method's settings for one trial of a search, with `values` like `train.lr` set.

        Raise UserError if those values are not valid for it.
        """
        written = spec.entry
        entry = {keyword(key): value for key, value in written.items() if keyword(key) != "search"}
        for key, value in values.items():
            part, _, name = key.partition(".")
            if part in NESTED and name:
                entry[part] = _merged(_as_keys(entry.get(part)), {name: value})
            elif key in _ENTRY_KEYS:
                place = ("methods", spec.label, "search", key)
                raise self.document.error(
                    place, "this cannot be searched. Name one setting, like train.lr."
                )
            else:
                entry[key] = value
        try:
            return replace(self.spec(spec.label, entry), search=spec.search, title=spec.title)
        except UserError as error:
            has_own_search = any(keyword(key) == "search" for key in written)
            tried = ", ".join(f"{key} {value}" for key, value in values.items())
            raise self.document.error(
                ("methods", spec.label, "search") if has_own_search else ("search",),
                f"the trial with {tried} is not valid. Change the search's values, or add "
                f"`integer: true` to a range of whole numbers.\n{error}",
            ) from None

    def _network(self, changes: Json, place: Place) -> NetworkSettings:
        """Return the study's `network` with the `changes` of the entry at `place` applied."""
        shared, changes = _from_timm(self.settings.network), _from_timm(changes)
        merged = _merged(shared, changes)
        if _name(changes) and _name(changes) != _name(shared):
            merged = changes  # another network has other keys: nothing carries over
        name = _name(merged)
        users_class = self.code.find(NETWORKS_FOLDER, name, NetworkSettings)
        if not (kind := users_class or NETWORKS.get(name)):
            problem = f"unknown network '{name}'" if name else "`name` is required"
            inside = (*place, "network") if _name(changes) else ("network",)
            hint = suggest(name, [*self.code.files(NETWORKS_FOLDER), *NETWORKS])
            raise self.document.error(
                inside, f"{problem}. {hint} For one of timm's, write `timm/NAME`."
            )
        return self.document.parse(
            kind, _merged(merged, {"name": name}), (*place, "network"), ["network"]
        )


_ENTRY_KEYS = tuple(Overrides.model_fields)


def _overridden_by(kind: type[Method]) -> set[str]:
    """Return the names of the attributes that a method's class or its bases add to `Method`."""
    return {name for base in kind.__mro__[: kind.__mro__.index(Method)] for name in vars(base)}


def _as_keys(part: Json | str | None) -> Json:
    """Return a part of an entry as a mapping: a bare word becomes `{name: word}`, and None `{}`."""
    return {"name": part} if isinstance(part, str) else part or {}


def _name(network: Json) -> str:
    """Return the `name` in a network's settings in its standard spelling, or "" if it has none."""
    return next((keyword(value) for key, value in network.items() if keyword(key) == "name"), "")


def _from_timm(network: Json) -> Json:
    """Expand `name: timm/<model>.<tag>` into `name: timm` with that model and its weights."""
    name = next((str(value) for key, value in network.items() if keyword(key) == "name"), "")
    if not name.startswith("timm/"):
        return network
    named = {"name": "timm", "model": name.removeprefix("timm/")}
    return _merged({"weights": name}, _merged(network, named))


def _merged(shared: Json, changes: Json) -> Json:
    """Return `shared` with `changes` laid over it. Keys match whatever their case or separators."""
    changed = {keyword(key) for key in changes}
    return {key: value for key, value in shared.items() if keyword(key) not in changed} | changes
