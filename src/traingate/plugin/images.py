"""Fixtures that say which image is under test."""
