"""How a record of CSV or JSON is read, joined to its answer and written again."""

import json
import re
from typing import Any, NoReturn

CSV, JSON, JSON_LINES = "text/csv", "application/json", "application/jsonlines"
_FIELD = re.compile(rb'"(?:[^"]++|"")*+"|(?!")[^,]*')


class Csv:
    """A field keeps its bytes and its quotes, which the csv module would decode and choose anew."""

    def read(self, line: bytes) -> list[bytes]:
        if b"\0" in line:
            raise ValueError("it holds a NUL byte, as UTF-16 does; save the file as UTF-8")
        if b"\r" in line:
            raise ValueError("it holds a carriage return, and only LF or CRLF may end a row")
        if b'"' not in line:
            return line.split(b",")
        fields, position = [], 0
        while position <= len(line):
            field = _FIELD.match(line, position)
            if not field:
                raise ValueError("a quote is never closed, and a CSV field may not hold a line break")
            if line[field.end() : field.end() + 1] not in b",":
                raise ValueError("a CSV field goes on after its closing quote")
            fields.append(field[0])
            position = field.end() + 1
        return fields

    def join(self, record: list[bytes], answer: list[bytes]) -> list[bytes]:
        return record + answer

    def write(self, value: list[bytes] | bytes) -> bytes:
        if value == []:
            raise ValueError("no column is left")
        return value if isinstance(value, bytes) else b",".join(value)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"JSON has no {name}")


class Json:
    _decoder = json.JSONDecoder(parse_constant=_refuse_constant)
    _encoder = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))

    def read(self, text: bytes) -> Any:
        try:
            return self._decoder.decode(text.decode())
        except UnicodeDecodeError as error:
            raise ValueError("it is not UTF-8 text") from error
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not JSON ({error.msg}, at character {error.pos + 1:,})") from error

    def join(self, record: Any, answer: Any) -> dict[str, Any]:
        return {
            **(record if isinstance(record, dict) else {"SageMakerInput": record}),
            "SageMakerOutput": answer,
        }

    def write(self, value: Any) -> bytes:
        # Half of a surrogate pair has no UTF-8, and goes back to the escape that it came as.
        return self._encoder.encode(value).encode(errors="backslashreplace")


def media_type(header: str) -> str:
    return header.partition(";")[0].strip().lower()
