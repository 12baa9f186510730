"""Chooses kernels and noise levels by marginal likelihood."""
