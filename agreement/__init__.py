"""Agreement between annotators."""

from agreement.estimate import Estimate, proportion

__all__ = ["Estimate", "proportion"]
