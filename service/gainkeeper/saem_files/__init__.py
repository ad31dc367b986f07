"""The convergence files of finished SAEM fits."""
