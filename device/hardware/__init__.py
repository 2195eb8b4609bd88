"""Cameras, GPIO and the clock, real and simulated."""
