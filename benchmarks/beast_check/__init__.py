"""`gainkeeper check` against real BEAST 2.7."""
