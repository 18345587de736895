"""The adapters for SDK v2."""
