"""Recursive linear estimation and model order."""
