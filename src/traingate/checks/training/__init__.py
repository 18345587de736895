"""Does a real job train, on one host and on two?"""
