"""Keras HDF5 in, keras-js protobuf out."""

from __future__ import annotations

import os
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from traingate.serialization.errors import KerasJsError
from traingate.serialization.kerasjs.messages import Model
from traingate.serialization.kerasjs.quantize import as_float32, dequantize_arr, quantize_arr
from traingate.serialization.kerasjs.translation import Translation
from traingate.serialization.limits import Limits

_MAX_BYTES = 2**31 - 2**24  # Protobuf's limit, less room for the configuration.


@dataclass
class Report:
    """What an encoding cost in size and precision, and what keras-js cannot run. `Encoder.report` holds one."""

    bytes: int = 0
    """The size of the encoded file."""
    float32_bytes: int = 0
    """About what the file would take without quantization."""
    worst_error: float = 0.0
    """The furthest that quantization moved any value, which happened in `worst_weight`."""
    worst_weight: str | None = None
    """The name of the weight that quantization changed most, or None if it changed none."""
    unsupported: list[str] = field(default_factory=list)
    """Each layer that keras-js cannot run, and why."""
    notes: list[str] = field(default_factory=list)
    """Remarks on the conversion, such as a layer that is written as another kind."""


class Encoder:
    """Converts a Keras HDF5 model to a keras-js file."""

    def __init__(
        self, hdf5_model_filepath: str | os.PathLike[str], name: str | None = None, quantize: bool = False
    ) -> None:
        if not hdf5_model_filepath:
            raise KerasJsError("No model file was given.", "Pass the path of a Keras .h5 file.")
        self.hdf5_model_filepath: str | os.PathLike[str] = hdf5_model_filepath
        """The .h5 file, or the archive that holds it."""
        self.name: str = name or Path(Path(hdf5_model_filepath).name.replace(".tar.gz", ".tgz")).stem
        """The model's name; by default the input file's, without its suffix."""
        self.quantize: bool = quantize
        """Whether each weight is stored as uint8 codes, in place of float32."""
        self.model: Any = Model(id=str(uuid.uuid4()), name=self.name.encode("utf-8", "replace").decode())
        """The protobuf message. It has its id and name at once, and the rest after `serialize`."""
        self.report: Report = Report()
        """The report on the last `serialize`; it is blank before the first."""

    def serialize(self) -> bytes:
        """Read the file into `model`, fill in `report`, and return the encoded bytes."""
        from traingate.serialization import hdf5  # Decoding alone needs no h5py.
        from traingate.serialization.kerasjs import source

        self.report = Report()
        model = Model(id=self.model.id, name=self.model.name)
        with source.open_model(Path(self.hdf5_model_filepath)) as file:
            objects = hdf5.walk(file, Limits())
            if "model_weights" not in objects:
                raise KerasJsError("The file has an architecture but no weights.", source.SAVE_WHOLE_MODEL)
            stored = list(hdf5.layer_weights(objects, "model_weights"))
            self._require_room(sum(int(np.prod(dataset.shape, dtype=object)) for _, _, dataset in stored))
            model.keras_version = hdf5.text(file.attrs.get("keras_version", ""))
            model.backend = hdf5.text(file.attrs.get("backend", ""))
            translation = Translation(hdf5.text(file.attrs["model_config"]), model.keras_version)
            model.model_config = translation.config
            for position, new_name in translation.weight_names([(layer, name) for layer, name, _ in stored]):
                layer, name, dataset = stored[position]
                values = as_float32(hdf5.read_values(dataset), f"The weight {name}")
                self._fill(model.model_weights.add(layer_name=layer, weight_name=new_name), values)
        self.model.CopyFrom(model)
        data: bytes = model.SerializeToString()
        self.report.bytes = len(data)
        self.report.float32_bytes += len(data)
        self.report.unsupported, self.report.notes = translation.unsupported, translation.notes
        return data

    def save(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Write `model` to `path`, or to NAME.bin beside the input, and return where."""
        source = Path(self.hdf5_model_filepath)
        if path is None and "/" in self.name:
            raise KerasJsError(
                f"The name {self.name} cannot be a file's name.", "Say where to write the file."
            )
        target = source.with_name(f"{self.name}.bin") if path is None else Path(path)
        if target.exists() and target.samefile(source):
            raise KerasJsError(f"{target} is the model itself.", "Choose another name or output file.")
        data = self.model.SerializeToString() if self.model.model_config else self.serialize()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{uuid.uuid4().hex}.partial")
        try:
            partial.write_bytes(data)
            os.replace(partial, target)
        finally:
            partial.unlink(missing_ok=True)
        return target

    def _require_room(self, values: int) -> None:
        if values * (1 if self.quantize else 4) > _MAX_BYTES:
            raise KerasJsError(
                f"The model's {values:,} values do not fit in a protobuf file, which holds 2 GiB.",
                "Export a smaller model." if values > _MAX_BYTES else "Quantize it.",
            )

    def _fill(self, weight: Any, values: Any) -> None:
        weight.shape.extend(values.shape)
        if not self.quantize:
            weight.type, weight.data = "float32", values.tobytes()
            return
        codes, low, high = quantize_arr(values)
        weight.type, weight.data = "uint8", codes.tobytes()
        weight.quantize_min, weight.quantize_max = float(low), float(high)
        self.report.float32_bytes += values.nbytes - codes.nbytes - _bytes_of_range(low, high)
        error = float(np.abs(dequantize_arr(codes, float(low), float(high)) - values).max(initial=0))
        if error > self.report.worst_error:
            self.report.worst_error, self.report.worst_weight = error, weight.weight_name


def _bytes_of_range(*bounds: Any) -> int:
    """A float takes five bytes with its tag, and none if it is zero."""
    return 5 * sum(bool(bound) for bound in bounds)
