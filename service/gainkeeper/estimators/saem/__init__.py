"""Running averages: SAEM statistics and proposal covariances."""
