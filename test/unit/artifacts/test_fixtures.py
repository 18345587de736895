"""The model_archive fixture, in a project with no conftest."""

from support.archives import pack, served

TESTS = """
from types import SimpleNamespace

def test_every_way_to_name_the_output(model_archive):
    estimator = SimpleNamespace(model_data="file://out/model.tar.gz")
    for output in ("out", "file://out", "out/model.tar.gz", estimator):
        assert model_archive(output).servable

def test_missing_member(model_archive):
    assert "my_model.h5" in model_archive("out")

def test_nothing_saved(model_archive):
    model_archive("bare")
"""


def test_failures_say_what_is_there(pytester):
    pack(pytester.mkdir("out"), files=served())
    (pytester.mkdir("bare") / "output.tar.gz").touch()
    pytester.makepyfile(TESTS)
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(passed=1, failed=2)
    result.stdout.fnmatch_lines(["*'my_model.h5' in <ModelArchive*saved_model.pb*"])
    result.stdout.fnmatch_lines(
        ["*There is no bare/model.tar.gz. bare holds: output.tar.gz.", "*SM_MODEL_DIR*"]
    )
