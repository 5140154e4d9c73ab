"""Consensus: one label for each item."""

from agreement.voting.result import Consensus, consensus

__all__ = ["Consensus", "consensus"]
