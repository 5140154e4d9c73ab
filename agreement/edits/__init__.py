"""How an answer differs from the suggestion that it began as."""

from agreement.edits.comparison import compare
from agreement.edits.counts import Counts, Edits

__all__ = ["Counts", "Edits", "compare"]
