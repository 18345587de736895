"""Whether what is known of a job bears out a symptom. Each function returns the words that its row needs, or None."""
