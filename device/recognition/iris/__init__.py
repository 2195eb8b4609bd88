"""Iris segmentation, normalisation, encoding and comparison."""
