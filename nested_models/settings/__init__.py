"""Typed, frozen settings: how they are validated, changed, written down and hashed."""

from nested_models.settings.base import InputFile, Named, Settings
from nested_models.settings.description import describe, digest, identity, rebuild

__all__ = ["InputFile", "Named", "Settings", "describe", "digest", "identity", "rebuild"]
