"""The report: what agreement there is, and what to do next."""

from agreement.report.build import build_report
from agreement.report.records import Figure, Link, Report, Section

__all__ = ["Figure", "Link", "Report", "Section", "build_report"]
