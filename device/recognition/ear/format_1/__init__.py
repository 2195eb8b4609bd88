"""The detector and the matcher that run ear models trained before 0.7.0. No recipe makes these any more."""
