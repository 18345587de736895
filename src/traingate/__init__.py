"""Will this image train on SageMaker, and may it ship?

This module is imported inside training images, so it imports nothing.
"""

__version__ = "0.1.0"
