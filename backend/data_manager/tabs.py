"""Our tabs in the Data Manager: making them, keeping their filters right, and removing them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from backend.store.changes import Changes, Setting
from ls_bridge.columns import AGREEMENT, GIVEN, PROPOSED, SUSPICION, VOTES
from ls_bridge.errors import NotFoundError
from ls_bridge.tabs import Filter, Tab, annotated_with, default_tab, filled, filtered_tab

if TYPE_CHECKING:
    from ls_bridge.client import Client

MOST_BY_ID = 200
"""A tab without columns can't be sorted, so it holds only the worst tasks."""


@dataclass(frozen=True, slots=True)
class OurTab:
    number: int
    """Its subject in the record of changes."""
    title: str
    columns: tuple[str, ...]
    """The first picks and sorts the tasks."""
    descending: bool = False

    def is_our_filter(self, item: Filter) -> bool:
        return item.get("filter") in (filled(self.columns[0])["filter"], annotated_with(())["filter"])

    def among(self, tabs: Sequence[Tab], recorded: Mapping[int, int]) -> Tab | None:
        """Two of id, title and filter must be ours: the lead may edit a tab, and an id can be used again."""

        def likeness(tab: Tab) -> int:
            has_filter = any(map(self.is_our_filter, tab.filters))
            return (tab.id == recorded.get(self.number)) + (tab.title == self.title) + has_filter

        return max((tab for tab in tabs if likeness(tab) >= 2), key=likeness, default=None)


DISAGREEMENTS = OurTab(1, "Disagreements", (AGREEMENT, VOTES))
LIKELY_ERRORS = OurTab(2, "Likely errors", (SUSPICION, GIVEN, PROPOSED), descending=True)


def tab_url(server: str, project_id: int, changes: Changes, ours: OurTab) -> str | None:
    """None until the tab has been made."""
    tab_id = changes.before(Setting.TAB).get(ours.number)
    return tab_id and f"{server}/projects/{project_id}/data?tab={tab_id}"


def keep_tabs(
    client: "Client", project_id: int, changes: Changes, contents: Mapping[OurTab, Sequence[int]], *, columns: bool
) -> bool:
    """`contents` has one annotation of each task that a tab should show, worst first. Tells whether a tab was made.

    With `columns`, write those first: the page drops a filter on a column that it doesn't know.
    """
    recorded = changes.before(Setting.TAB)
    if not recorded and not any(contents.values()):
        return False
    tabs = client.tabs(project_id)
    found = {ours: ours.among(tabs, recorded) for ours in contents}
    missing = [ours for ours, tab in found.items() if tab is None and contents[ours]]
    order = [tab.id for tab in tabs]
    # The project opens on its first tab, and Label All Tasks serves only that tab's tasks.
    if lacks_default := bool(tabs or missing) and all(tab in found.values() for tab in tabs):
        order.insert(0, client.create_tab(project_id, default_tab()).id)
    for ours, tab in found.items():
        only = filled(ours.columns[0]) if columns else annotated_with(contents[ours][:MOST_BY_ID])
        ordering = [f"{'-' * ours.descending}tasks:data.{ours.columns[0]}" if columns else "tasks:id"]
        if ours in missing:
            tab_id = client.create_tab(
                project_id, filtered_tab(ours.title, only, ours.columns) | {"ordering": ordering}
            ).id
            order.append(tab_id)
        elif tab:
            tab_id = tab.id
            _mend(client, project_id, ours, tab, only, ordering)
        else:
            changes.clear(Setting.TAB, ours.number)
            continue
        if tab_id != recorded.get(ours.number):
            changes.record(Setting.TAB, tab_id, ours.number, replace=True)
    if missing or lacks_default:  # the server places a new tab by the number of tabs, which can put it first
        client.order_tabs(project_id, order)
    return bool(missing)


def remove_tabs(client: "Client", project_id: int, changes: Changes) -> None:
    tabs, recorded = client.tabs(project_id), changes.before(Setting.TAB)
    for ours in (DISAGREEMENTS, LIKELY_ERRORS):
        if tab := ours.among(tabs, recorded):
            with suppress(NotFoundError):
                client.delete_tab(tab.id)
    changes.clear(Setting.TAB)


def _mend(client: "Client", project_id: int, ours: OurTab, tab: Tab, only: Filter, ordering: list[str]) -> None:
    """Put our filter right, and leave all else as the lead has set it."""
    if any((item.get("filter"), item.get("value")) == (only["filter"], only["value"]) for item in tab.filters):
        return
    theirs = [item for item in tab.filters if not ours.is_our_filter(item)]
    data = (tab.data or {}) | {"filters": {"conjunction": "and", "items": [only, *theirs]}}
    if all(item.get("filter") != only["filter"] for item in tab.filters):
        data["ordering"] = ordering
    with suppress(NotFoundError):
        client.update_tab(project_id, tab.id, data)
