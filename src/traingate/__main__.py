"""The `traingate` command, and `python -m traingate`. It imports nothing before it can answer Ctrl-C."""

import gc
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # Imports make many objects, and next to no garbage.


def main() -> int:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        from traingate.cli import main as command

        return command.main()
    except KeyboardInterrupt:
        print("traingate: interrupted", file=sys.stderr)
        return 130
    finally:
        gc.freeze()  # Or Python would search every module for garbage as it ends.


if __name__ == "__main__":
    status = main()
    # After Ctrl-C inside an `exec`, even a handled one, `python -m` dies by SIGINT unless another has run since.
    exec("")
    raise SystemExit(status)
