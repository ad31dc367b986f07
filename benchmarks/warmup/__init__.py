"""Warm-up on real posteriors, beside the rules that a sampler would use instead."""
