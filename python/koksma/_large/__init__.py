"""Fits to more rows than a dense matrix can hold."""
