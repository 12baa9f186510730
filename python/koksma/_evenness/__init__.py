"""Discrepancies, and the designs that lower them."""
