"""The report: what agreement there is, and what to do next."""

from agreement.report.records import Figure, Section

__all__ = ["Figure", "Section"]
