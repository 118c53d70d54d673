"""Scenario files: finding, reading and checking them. Nothing here imports the numerical libraries."""
