"""Training: a CreateTrainingJob request becomes a `RunSpec`, and the run becomes a `JobResult`."""
