"""Checks the data, runs the solvers, and updates fitted models."""
