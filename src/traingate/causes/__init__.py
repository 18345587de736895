"""Name the cause of a failed job or server. `table.py` has the known causes."""
