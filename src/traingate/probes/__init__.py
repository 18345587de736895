"""Small programs that run inside the image under test, and `runner`, which starts them from the host.

A probe is a module here with `run(request: dict) -> dict`. It keeps to Python 3.8, and imports nothing
of ours but other probes and `traingate.serialization`.
"""
