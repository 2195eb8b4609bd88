"""Mapping raw matcher outputs to scores with a known FMR."""
