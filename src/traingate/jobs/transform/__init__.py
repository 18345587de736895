"""Batch transform: send stored objects through a model's server, and store its answers."""
