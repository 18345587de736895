"""Models, trees and folders as bytes.

These modules run inside training images: they keep to Python 3.8 and to what TensorFlow brings, and
import nothing else of traingate. Import the one you need; this file imports none of them.
"""
