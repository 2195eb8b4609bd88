"""Readers turn a presentation at the door into events for the access controller."""
