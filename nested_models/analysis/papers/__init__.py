"""All that is particular to the two papers: their values, their tables and how they score.

The rest of `analysis` knows them only by these names, and `report` by `tables.paper_tables`. Every
command imports this file, so it loads neither SciPy nor pandas.
"""

from nested_models.analysis.papers.figures import PaperTable
from nested_models.analysis.papers.published_values import (
    PAPER_SIZE,
    Published,
    beside,
    caveats,
    headline,
    lookup,
)

__all__ = ["PAPER_SIZE", "PaperTable", "Published", "beside", "caveats", "headline", "lookup"]
