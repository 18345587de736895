"""A TensorFlow checkpoint, with the graph that TensorFlow 1 saves beside it."""

from traingate.artifacts.findings import DamageError
from traingate.artifacts.formats.bundle import read_bundle
from traingate.artifacts.formats.reading import Reading
from traingate.artifacts.formats.savedmodel import add_graph_facts, read_graph_file


def read(reading: Reading) -> None:
    meta = f"{reading.path}.meta"
    reading.has_architecture = meta in reading.files
    if reading.has_architecture:
        try:
            add_graph_facts(read_graph_file("MetaGraph", meta, reading), meta, reading)
        except DamageError as damage:
            reading.note(damage.id, damage.problem)
    read_bundle(reading.path, reading)
