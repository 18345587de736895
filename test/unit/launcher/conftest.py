import sys

from traingate.bundled import DOCKER_DIR

sys.path.append(str(DOCKER_DIR / "launcher"))
