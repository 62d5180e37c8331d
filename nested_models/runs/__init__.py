"""Trials, experiments, the store and workers. Keras is imported only where a trial runs."""
