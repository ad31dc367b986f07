"""The parts of a run other than operators."""
