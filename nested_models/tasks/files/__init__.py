"""A user's files: word lists, sentences, examples and predictions, read as people save them."""

from nested_models.tasks.files.lists import read_sentences, read_words

__all__ = ["read_sentences", "read_words"]
