"""A proposal covariance, adapted to a chain's draws."""
