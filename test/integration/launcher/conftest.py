from support.launcher import launch

__all__ = ["launch"]
