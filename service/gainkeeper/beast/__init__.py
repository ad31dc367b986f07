"""BEAST's analyses and state files, to and from our models."""
