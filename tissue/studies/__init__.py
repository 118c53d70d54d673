"""Work that takes many runs: sweeps and fits."""
