"""Tuned operator weights against stock BEAST, on real analyses."""
