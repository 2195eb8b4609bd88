"""Ear detection, feature extraction and comparison."""
