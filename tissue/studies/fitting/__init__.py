"""Fitting a scenario to data, and searching it for the best trade-off between objectives."""
