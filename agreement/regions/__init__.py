"""Agreement on boxes, polygons, masks, keypoints, spans and volumes."""

from agreement.regions.method import Kalos, kalos
from agreement.regions.table import Regions

__all__ = ["Kalos", "Regions", "kalos"]
