"""Agreement between annotators."""

from agreement.answers import Answers
from agreement.estimate import Estimate, proportion
from agreement.measures import cohen_kappa, fleiss_kappa, gwet_ac1, gwet_ac2, krippendorff_alpha, raw_agreement

__all__ = [
    "Answers",
    "Estimate",
    "cohen_kappa",
    "fleiss_kappa",
    "gwet_ac1",
    "gwet_ac2",
    "krippendorff_alpha",
    "proportion",
    "raw_agreement",
]
