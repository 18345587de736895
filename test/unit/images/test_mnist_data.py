import numpy as np

from traingate.bundled import RESOURCES_DIR


def digits(pattern):
    files = [np.load(path) for path in sorted((RESOURCES_DIR / "mnist").glob(pattern))]
    return tuple(np.concatenate([file[key] for file in files]) for key in "xy")


def test_the_held_out_digits_are_balanced_and_never_trained_on():
    (train, _), (test, labels) = digits("data/train.npz"), digits("data/test.npz")
    assert (train.shape, test.shape) == ((4000, 28, 28), (1000, 28, 28))
    assert list(np.bincount(labels)) == [100] * 10
    assert not {image.tobytes() for image in train} & {image.tobytes() for image in test}


def test_the_shards_are_the_same_digits_and_each_has_every_label():
    for part in ("train", "test"):
        np.testing.assert_equal(digits(f"data-distributed/{part}*.npz"), digits(f"data/{part}.npz"))
    for shard in (0, 1):
        assert np.bincount(digits(f"data-distributed/train-{shard}.npz")[1]).min() > 150
