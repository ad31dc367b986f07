"""Evidence of trouble in a run's history. Its absence is no proof of convergence."""
