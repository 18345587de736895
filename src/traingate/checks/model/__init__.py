"""Is what the job saved of any use?"""
