"""Computes the published results, and keeps `figures/` and the results in `docs/` true to them."""
