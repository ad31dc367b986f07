"""Thin HTTP routes over the keeper."""
