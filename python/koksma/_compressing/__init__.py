"""Few-term expansions, with a proven distance from the function that they replace."""
