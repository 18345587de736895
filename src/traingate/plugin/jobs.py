"""Fixtures that run training jobs."""
