"""Does this model bind variables? One model on the eight tasks, answered on one page."""

from nested_models.auditing.conduct import SEEDS, Audit, audit

__all__ = ["SEEDS", "Audit", "audit"]
