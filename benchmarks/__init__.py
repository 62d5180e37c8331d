"""Timings of whole trials and sweeps. `docs/performance.md` gives the method."""
