"""The figures that only a paper has. These only describe; `tables` fills them."""

from typing import Literal

from nested_models.settings import Settings


class PaperTable(Settings):
    """A table of Gröndahl and Asokan (2022), with the published value beside ours."""

    number: Literal[2, 4, 5]

    @property
    def name(self) -> str:
        """The stem of its LaTeX file."""
        return f"table_{self.number}"
