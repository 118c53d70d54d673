"""Sweeps: a design of runs, their tables, and what is worked out from those."""
