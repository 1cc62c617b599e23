"""Check that a study's search is complete and fair."""

from epidg.core.wording import join_truncated
from epidg.study.search import SearchSettings
from epidg.study.study import Study


def check_search(study: Study, search: SearchSettings) -> None:
    """Raise UserError if a search is empty or unfair, or does not suit the protocol.

    It is unfair if the searched methods get different numbers of trials.
    """
    budgets = {
        spec.label: spec.search.budget
        for spec in study.specs
        if spec.search and (spec.needs_search or spec.searches_its_own)
    }
    budgets |= {
        c.label: c.member.search.budget for c in study.specs if c.member and c.member.search
    }
    # A simple baseline tries only the settings that affect it, so its grid may be smaller.
    searches = [spec.search for spec in study.specs if spec.search]
    if not (budgets or searches):
        raise study.error(["search"], "these methods have nothing to search. Remove it.")
    if not all([*budgets.values(), *(search.budget for search in searches)]):
        raise study.error(["search"], "a range has no grid. Say how many draws: `trials: 20`.")
    if len(set(budgets.values())) > 1:
        sizes = join_truncated((f"{label} {size}" for label, size in budgets.items()), 10)
        raise study.error(
            ["search"],
            f"every searched method gets the same budget, but the grids differ in size ({sizes}). "
            f"Even them out, or set `search: {{trials: {max(budgets.values())}}}`.",
        )
    for label in search.oracle:
        if study.method_labelled(label, ("search", "oracle")).settings_from:
            raise study.error(["search", "oracle"], f"{label} has no search of its own. Remove it.")
    if search.oracle and not study.protocol.has_target:
        raise study.error(["search", "oracle"], "`protocol: deploy` has no target. Remove it.")
    if not study.protocol.shares_classes and search.select != "validation":
        raise study.error(["search", "select"], "this needs shared classes. Use `validation`.")
