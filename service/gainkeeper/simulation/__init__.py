"""Small samplers that are tuned by the same rules and leases as live runs."""
