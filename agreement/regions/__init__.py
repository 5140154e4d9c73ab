"""Agreement on boxes, polygons, masks, keypoints, spans and volumes."""

from agreement.regions.fusion import Fused, fuse
from agreement.regions.method import Kalos, kalos
from agreement.regions.table import Regions

__all__ = ["Fused", "Kalos", "Regions", "fuse", "kalos"]
