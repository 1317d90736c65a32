"""Fixtures for these tests."""

from support.names import names  # noqa: F401
