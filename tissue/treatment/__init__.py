"""Treating a lattice: drugs, radiotherapy, and the controllers of well-mixed models."""
