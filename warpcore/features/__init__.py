"""Dense local descriptors and their quantisation."""
