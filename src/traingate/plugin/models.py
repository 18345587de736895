"""Fixtures that read and load what a job saved."""
