"""Detector and segmenter families, and the model folder."""
