"""Reads tables as people save them, one chunk of rows at a time."""
