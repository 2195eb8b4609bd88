"""Measuring and reporting the error rates of recipes and models on a dataset."""
