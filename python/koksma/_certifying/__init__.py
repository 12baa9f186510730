"""Estimates and bounds a model's error."""
