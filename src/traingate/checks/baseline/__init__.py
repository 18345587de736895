"""Is the image worse than the last release?"""
