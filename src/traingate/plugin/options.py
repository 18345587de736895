"""Command-line options and markers."""
