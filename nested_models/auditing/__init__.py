"""Does this model bind variables? One model on the battery's eight tasks, answered on one page."""

from nested_models.auditing.running import SEEDS, Audit, audit

__all__ = ["SEEDS", "Audit", "audit"]
