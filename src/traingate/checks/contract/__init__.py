"""Does the image keep its side of the contract with the service?"""
