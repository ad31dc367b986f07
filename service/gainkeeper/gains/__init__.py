"""From a step number to a gain."""
