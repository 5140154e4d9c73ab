"""Simulated annotators of boxes, whose errors follow those of real ones."""

from agreement.regions.noise.fitting import fit_noise
from agreement.regions.noise.model import NoiseModel, swaps_from_embeddings
from agreement.regions.noise.simulation import Simulated, simulate

__all__ = ["NoiseModel", "Simulated", "fit_noise", "simulate", "swaps_from_embeddings"]
