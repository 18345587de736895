"""Collect each golden file as a test."""
