"""All the steps of the workflow together, and which comes next."""

from agreement.report import Section
from backend.desk import Desk
from backend.status import Status
from backend.workflow import pilot_report


class Overview:
    def __init__(self, desk: Desk, status: Status) -> None:
        self._desk = desk
        self._status = status
        self._pilots = pilot_report.review(desk)

    def steps(self, *, private: bool) -> dict[str, Section]:
        return {"pilot": pilot_report.section(self._pilots, self._desk, private=private)}

    def next_step(self, *, private: bool) -> Section:
        return Section("Next: run a pilot", on_top=True)
