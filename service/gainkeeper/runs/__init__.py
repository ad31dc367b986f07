"""A run as a whole. Every change is a pure function from a run to an outcome."""
