"""The policy, the verdict, and the run that leads from one to the other."""
