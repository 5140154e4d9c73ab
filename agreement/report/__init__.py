"""The report: what agreement there is, and what to do next."""

from agreement.report.build import build_report
from agreement.report.records import Figure, Report, Section

__all__ = ["Figure", "Report", "Section", "build_report"]
