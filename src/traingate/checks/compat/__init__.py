"""Do models that were recorded earlier still run?"""
