"""Protobuf classes made at run time: generated code would tie us to one release of protobuf."""

from __future__ import annotations

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


def message_classes(schema: dict[str, dict[int, str]]) -> dict[str, Any]:
    """Build proto3 messages from {message: {field number: "[repeated] type name"}}."""
    field_type: Any = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="schema.proto", syntax="proto3")
    for message_name, fields in schema.items():
        message = file.message_type.add(name=message_name)
        for number, declaration in fields.items():
            *repeated, kind, name = declaration.split()
            label = field_type.LABEL_REPEATED if repeated else field_type.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label)
            if kind in schema:
                field.type, field.type_name = field_type.TYPE_MESSAGE, f".{kind}"
            else:
                field.type = getattr(field_type, f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    factory: Any = message_factory
    # Images from before protobuf 4.22 have only the factory object.
    make = getattr(factory, "GetMessageClass", None) or factory.MessageFactory(pool).GetPrototype
    return {name: make(pool.FindMessageTypeByName(name)) for name in schema}


Model = message_classes(
    {
        "Model": {
            1: "string id",
            2: "string name",
            3: "string keras_version",
            4: "string backend",
            5: "string model_config",
            6: "repeated Weights model_weights",
        },
        "Weights": {
            1: "string layer_name",
            2: "string weight_name",
            3: "repeated uint32 shape",
            4: "string type",
            5: "bytes data",
            6: "float quantize_min",
            7: "float quantize_max",
        },
    }
)["Model"]
