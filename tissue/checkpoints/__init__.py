"""Stopping a run and going on with it: its state as plain arrays, the file that holds them, and forks."""
