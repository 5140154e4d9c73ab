"""Matching regions into units. A unit holds at most one region of each sheet, and is named by one of its regions."""

from collections.abc import Callable
from functools import partial
from typing import Literal

import numpy as np

from agreement.coding import Codes, Floats
from agreement.regions.scenes import Scenes
from ls_bridge.errors import InputError

Matcher = Literal["greedy", "hungarian", "agglomerative"]

_UNLINKED = 1e6
_LARGEST_TANGLE = 5000


def greedy(scenes: Scenes) -> Codes:
    """Take links by rising cost, and join their units unless a sheet would appear twice.

    A link that is the cheapest one left at both of its units is not affected by any other. So each round takes all
    such links at once, and the result is that of taking them one by one.
    """
    unit, seats = np.arange(len(scenes.scene)), np.left_shift(1, scenes.seat)
    one, other, batch = scenes.one, scenes.other, 2 * len(unit)
    while len(one):
        # In a large team the cheapest few links join most units, which closes the others at one look.
        _join(unit, seats, one[:batch], other[:batch])
        while not np.array_equal(root := unit[unit], unit):
            unit = root
        one, other = _still_open(unit, seats, one[batch:], other[batch:])
        batch *= 2
    return unit


def _join(unit: Codes, seats: Codes, one: Codes, other: Codes) -> None:
    cheapest = np.empty_like(unit)
    while len(one):
        link = np.arange(len(one))
        cheapest[one] = cheapest[other] = len(one)
        np.minimum.at(cheapest, one, link)
        np.minimum.at(cheapest, other, link)
        taken = np.flatnonzero((cheapest[one] == link) & (cheapest[other] == link))
        stays, joins = one[taken], other[taken]
        unit[joins] = stays
        seats[stays] |= seats[joins]
        one, other = _still_open(unit, seats, one, other)


def _still_open(unit: Codes, seats: Codes, one: Codes, other: Codes) -> tuple[Codes, Codes]:
    """The links, now between units, that would not put a sheet in one unit twice."""
    one, other = unit[one], unit[other]
    kept = np.flatnonzero(seats[one] & seats[other] == 0)
    return one[kept], other[kept]


def _by_component(solve: Callable[[Floats, Codes], Codes], scenes: Scenes) -> Codes:
    """Regions that are all linked to one another are a unit. Each other tangle is solved from its matrix of costs."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    rows, cost = len(scenes.scene), scenes.cost
    if not len(cost):
        return np.arange(rows)
    count, component = connected_components(coo_array((cost, (scenes.one, scenes.other)), shape=(rows, rows)), False)
    of_link = component[scenes.one]
    members, links = np.argsort(component, kind="stable"), np.argsort(of_link, kind="stable")
    size, linked = np.bincount(component), np.bincount(of_link, minlength=count)
    if size.max() > _LARGEST_TANGLE:
        raise InputError(
            f"{size.max():,} regions are linked in one tangle, and this matcher's limit is {_LARGEST_TANGLE:,}. "
            "Use the greedy matcher."
        )
    first_member, first_link = np.cumsum(size) - size, np.cumsum(linked) - linked
    unit: Codes = members[first_member][component]
    place = np.argsort(members) - first_member[component]
    for tangle in np.flatnonzero(linked < size * (size - 1) // 2):
        own = members[first_member[tangle] :][: size[tangle]]
        link = links[first_link[tangle] :][: linked[tangle]]
        costs = np.full((len(own), len(own)), _UNLINKED)
        costs[place[scenes.one[link]], place[scenes.other[link]]] = cost[link]
        unit[own] = own[solve(np.minimum(costs, costs.T), scenes.seat[own])]
    return unit


def _sheet_by_sheet(costs: Floats, seat: Codes) -> Codes:
    """Each sheet's regions are assigned to those of each earlier sheet in turn."""
    from scipy.optimize import linear_sum_assignment

    unit = np.arange(len(seat))
    sheets = [np.flatnonzero(seat == number) for number in np.unique(seat)]
    for turn, waiting in enumerate(sheets):
        filled = np.zeros(len(seat), dtype=bool)
        for earlier in sheets[:turn]:
            free = earlier[~filled[unit[earlier]]]
            rows, columns = linear_sum_assignment(costs[np.ix_(free, waiting)])
            linked = costs[free[rows], waiting[columns]] < _UNLINKED
            joined = unit[free[rows[linked]]]
            unit[waiting[columns[linked]]], filled[joined] = joined, True
            waiting = np.delete(waiting, columns[linked])
    return unit


def _complete_linkage(costs: Floats, seat: Codes) -> Codes:
    from scipy.cluster.hierarchy import fcluster, linkage

    tree = linkage(costs[np.triu_indices(len(costs), 1)] + 2, "complete")
    _, first, cluster = np.unique(fcluster(tree, 2, "distance"), return_index=True, return_inverse=True)
    return first[cluster]


MATCHERS: dict[Matcher, Callable[[Scenes], Codes]] = {
    "greedy": greedy,
    "hungarian": partial(_by_component, _sheet_by_sheet),
    "agglomerative": partial(_by_component, _complete_linkage),
}
