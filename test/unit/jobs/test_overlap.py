import pytest

from traingate.runner.overlap import Destinations


@pytest.mark.parametrize(
    ("uri", "writer"),
    [
        ("s3://bucket/out/a.csv", "the folder"),
        ("s3://bucket/out/deep/a.csv", "the folder"),
        ("s3://bucket/in/a.csv.out", "the object"),
        ("s3://bucket/outer/a.csv", None),
        ("s3://bucket/in/a.csv", None),
        ("s3://bucket/in/a.csv.out.gz", None),
        ("s3://other/out/a.csv", None),
    ],
)
def test_an_object_on_s3_is_held_only_by_whole_parts_of_its_key(uri, writer):
    destinations = Destinations()
    destinations.add("s3://bucket/out/", "the folder")
    destinations.add("s3://bucket/in/a.csv.out", "the object")
    assert destinations.holding(uri) == writer
