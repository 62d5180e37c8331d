"""A Transformer that sees which tokens are equal, but never which symbols they are."""

from nested_models.models.binder.model import Binder

__all__ = ["Binder"]
