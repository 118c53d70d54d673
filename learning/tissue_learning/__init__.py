"""Learners that take arrays and return arrays. They know nothing of cells or scenarios."""
