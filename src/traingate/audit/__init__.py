"""What can be learnt about an image by reading it, before any job runs."""
