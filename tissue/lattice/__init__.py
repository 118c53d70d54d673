"""Cells on a 3D lattice: their settings, their state, and the processes of a tick."""
