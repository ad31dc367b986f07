"""SAEM's running statistics."""
