"""Randomised eyes with their surroundings and their labels, for training the segmentation networks.

They cover more variation than real eyes have, so that a real eye is one more variant. The ranges were set by
hand. Lengths are in iris radii unless a name says pixels, and an intensity of 1 is white.
"""
