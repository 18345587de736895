"""The form in which TensorFlow's checkpoints and record files store a CRC-32C."""


def masked(crc: int) -> int:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
