"""Fitting the iris recipes for a door."""
