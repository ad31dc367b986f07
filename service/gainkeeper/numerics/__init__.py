"""Array types, compiled loops, packed numbers and the thinning of traces."""
