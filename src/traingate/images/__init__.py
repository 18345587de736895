"""Build training images, and resolve a tag to an identity."""
