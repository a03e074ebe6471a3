"""Errors that are melmill's, and also of the built-in type that the original toolkit raises."""

from melmill.errors import DataError, UsageError


class SettingError(UsageError, AssertionError):
    """A setting that the original refuses with an assertion."""


class ClipError(DataError, AssertionError):
    """An utterance that the original refuses with an assertion."""


class ItemTypeError(UsageError, TypeError):
    """An item of the wrong type."""


class MissingMethodError(UsageError, AttributeError):
    """An object that lacks a method which it needs."""
