"""Processing: a CreateProcessingJob request becomes a `RunSpec`, and the run becomes a result."""
