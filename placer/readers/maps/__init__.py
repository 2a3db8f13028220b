"""Maps in the formats that carriers and GIS tools write, as features in WGS84 degrees."""

from placer.readers.maps.features import Drawing, Feature, FeatureError
from placer.readers.maps.formats import read_map

__all__ = ["Drawing", "Feature", "FeatureError", "read_map"]
