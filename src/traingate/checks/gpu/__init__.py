"""Does a GPU image use a GPU?"""
