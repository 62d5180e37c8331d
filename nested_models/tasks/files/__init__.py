"""A user's files: examples, word lists and sentences, read as people save them."""

from nested_models.tasks.files.cogs import Cogs
from nested_models.tasks.files.lists import read_sentences, read_words
from nested_models.tasks.files.task import FileTask

__all__ = ["Cogs", "FileTask", "read_sentences", "read_words"]
