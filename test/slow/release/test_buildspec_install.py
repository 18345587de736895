"""The phase that the quick tests leave out, as it downloads packages."""

import shutil

from support.codebuild import ROOT, load_buildspec, run_build


def test_the_install_phase_gives_a_traingate_that_can_collect_the_policys_tests(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "*.egg-info", "__pycache__"))
    shutil.rmtree(source / "build", ignore_errors=True)  # Only that at the top: a package has the name too.
    spec = load_buildspec()
    commands = [
        "command -v traingate",
        "python -c 'import securesystemslib'",
        "pytest --collect-only -q test/integration/test_estimator.py",
    ]
    spec["phases"] = {"install": spec["phases"]["install"], "build": {"commands": commands}}

    build = run_build(spec, source, {"TMPDIR": tmp_path})

    assert build.succeeded, build.log
    assert f"$ command -v traingate\n{tmp_path}/" in build.log
