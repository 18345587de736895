"""Copy docker/ and resources/ into the wheel; pyproject.toml holds everything else."""

import shutil
from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithBundledFiles(build_py):
    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return  # An editable install reads them from the checkout.
        bundle = Path(self.build_lib, "traingate", "_bundled")
        shutil.rmtree(bundle, ignore_errors=True)
        for folder in ("docker", "resources"):
            shutil.copytree(folder, bundle / folder, ignore=shutil.ignore_patterns("__pycache__"))


setup(cmdclass={"build_py": BuildWithBundledFiles})
