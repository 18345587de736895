"""The pytest plugin. It loads in every pytest run, so no module here imports Docker or an SDK at load."""

pytest_plugins = [
    "traingate.plugin.options",
    "traingate.plugin.errors",
    "traingate.plugin.images",
    "traingate.plugin.jobs",
    "traingate.plugin.models",
    "traingate.plugin.goldens",
    "traingate.plugin.gate",
]
