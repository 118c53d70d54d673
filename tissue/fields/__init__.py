"""Diffusing fields, and the solver behind them."""
