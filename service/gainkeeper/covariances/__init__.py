"""A proposal covariance from draws, gradients or log densities, without the burn-in."""
