import asyncio
import concurrent.futures as futures
import json
import threading
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

from traingate.serialization import pytree
from traingate.serialization.pytree import PyTreeFuture
from traingate.serialization.pytree.arrays import tree_from_json, tree_to_json


def tree():
    return {"w": np.arange(6, dtype="float32").reshape(2, 3).T, "more": [None, (np.int8(3),)]}


@given(
    arrays.arrays(arrays.scalar_dtypes() | arrays.unicode_string_dtypes(), arrays.array_shapes(min_side=0))
)
def test_arrays_come_back_bit_for_bit(array):
    (back,) = tree_from_json(json.loads(json.dumps(tree_to_json([array]))))
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())


def test_bfloat16_and_byte_strings_come_back(tmp_path):
    bfloat16 = pytest.importorskip("ml_dtypes").bfloat16
    pytree.save([np.array([1.5], bfloat16), np.array([b"\xff\0", b""], object), b"\0", ""], tmp_path / "tree")
    number, strings, nul, empty = pytree.load(tmp_path / "tree")
    assert (number.dtype, number[0], strings.tolist()) == (bfloat16, 1.5, [b"\xff\0", b""])
    assert (nul.item(), empty.item()) == (b"\0", "")


def test_background_save_takes_the_values_at_the_call(tmp_path):
    values = tree()
    saving = pytree.nonblocking_save(values, tmp_path / "tree")
    values["w"][:] = 0
    assert saving.pytree["w"].shape == (3, 2)
    assert saving.result(60) is None
    loading = pytree.nonblocking_load(tmp_path / "tree")
    assert loading.pytree == saving.pytree
    np.testing.assert_equal(loading.result(60), tree())
    assert list(tmp_path.iterdir()) == [tmp_path / "tree"]


def test_a_file_is_replaced_only_when_asked(tmp_path):
    pytree.save(1, tmp_path / "tree")
    assert isinstance(pytree.nonblocking_save(2, tmp_path / "tree").exception(60), FileExistsError)
    assert pytree.load(tmp_path / "tree") == 1
    pytree.save(2, tmp_path / "tree", overwrite=True)
    assert pytree.load(tmp_path / "tree") == 2


def test_bad_leaves_and_files_are_named(tmp_path):
    path = tmp_path / "tree"
    with pytest.raises(TypeError, match="Cannot store a set"):
        pytree.save([{1}], path)
    pytree.save(np.full(4, 0x55, "uint8"), path)
    path.write_bytes(path.read_bytes().replace(b"UUUU", b"UUUV"))
    with pytest.raises(ValueError, match="damaged"):
        pytree.load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", '{"format": 2}')
    with pytest.raises(ValueError, match="newer release"):
        pytree.load(path)


def test_future_follows_its_source():
    source = futures.Future()
    future = PyTreeFuture(source)
    assert isinstance(future, futures.Future)
    assert (future.pytree, future.done(), future.running()) == (None, False, False)
    assert futures.wait([future], timeout=0).not_done == {future}
    source.set_running_or_notify_cancel()
    assert (future.running(), future.cancel()) == (True, False)
    threading.Thread(target=source.set_result, args=[7]).start()
    assert futures.wait([future], timeout=60).done == {future}
    assert (future.done(), future.result()) == (True, 7)
    called = threading.Event()
    future.add_done_callback(lambda _: called.set())
    assert called.is_set()


def test_future_runs_each_callback_once_and_passes_errors_on():
    source, seen = futures.Future(), []
    future = PyTreeFuture(source)
    future.add_done_callback(seen.append)
    source.set_exception(KeyError("lost"))
    assert future.done()
    assert seen == [future]
    with pytest.raises(KeyError, match="lost"):
        future.result()


@pytest.mark.parametrize("side", [0, 1], ids=["source", "wrapper"])
def test_cancelling_either_side_cancels_both(side):
    source = futures.Future()
    future = PyTreeFuture(source)
    assert (source, future)[side].cancel()
    assert (source.cancelled(), future.cancelled(), future.cancel()) == (True, True, True)
    assert list(futures.as_completed([future], timeout=60)) == [future]


def test_awaiting_sleeps_on_the_loop_instead_of_polling():
    async def scenario():
        source = futures.Future()
        waiting = PyTreeFuture(source).__await__()
        assert asyncio.isfuture(next(waiting))  # A poller would yield None.
        threading.Timer(0.01, source.set_result, [7]).start()
        return await PyTreeFuture(source)

    assert asyncio.run(scenario()) == 7
