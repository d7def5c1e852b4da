"""Places on the Earth or a plane: distances, map projections, outlines of land and GeoJSON."""
