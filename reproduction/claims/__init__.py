"""The empirical claims of each paper, in our words, with the rule that decides each."""

from reproduction.claims.role_filler import ROLE_FILLER
from reproduction.claims.vocabulary_split import TABLE_2, TABLE_2_LOWER_RATE, VOCABULARY_SPLIT

__all__ = ["ROLE_FILLER", "TABLE_2", "TABLE_2_LOWER_RATE", "VOCABULARY_SPLIT"]
