"""Hosting: a CreateModel request becomes a `serve` container, for an endpoint or for a transform."""
