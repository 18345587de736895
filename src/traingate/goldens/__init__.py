"""Goldens: models recorded with their inputs and outputs, which later images must still run."""

from traingate.goldens.files import Golden, bundled_goldens, find_goldens, read_golden
from traingate.goldens.record import Recording, record_goldens
from traingate.goldens.replay import Replay, replay_goldens

__all__ = [
    "Golden",
    "Recording",
    "Replay",
    "bundled_goldens",
    "find_goldens",
    "read_golden",
    "record_goldens",
    "replay_goldens",
]
