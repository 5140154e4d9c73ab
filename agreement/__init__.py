"""Agreement between annotators."""

from agreement.answers import Answers
from agreement.estimate import Estimate, proportion
from agreement.measures import cohen_kappa, fleiss_kappa, gwet_ac1, gwet_ac2, krippendorff_alpha, raw_agreement
from agreement.voting import Consensus, consensus

__all__ = [
    "Answers",
    "Consensus",
    "Estimate",
    "cohen_kappa",
    "consensus",
    "fleiss_kappa",
    "gwet_ac1",
    "gwet_ac2",
    "krippendorff_alpha",
    "proportion",
    "raw_agreement",
]
