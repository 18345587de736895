"""Which channels a job read."""

import pytest

from support.jobs import source_of, write_files
from traingate.jobs import JobOptions, build_request, run_job, start_job
from traingate.runner import channels, watching

WATCH = {"watch_channels": True}


@pytest.fixture
def data(tmp_path):
    return write_files(tmp_path / "data", {"a": "A", "deep/er/b": "B"})


@pytest.mark.parametrize("mode", ["File", "FastFile"])
def test_each_way_of_reading_counts_and_looking_does_not(run_shell, data, mode):
    before = [path.stat().st_ctime_ns for path in data.rglob("*")]
    result = run_shell(
        "cat $D/cat/deep/er/b; cp $D/cp/a /tmp; : <$D/opened/a; cat $D/single/a;"
        "ls -lR $D/listed; du $D/listed; find $D -type f; stat $D/listed/a; touch $D/written/new; true",
        WATCH,
        inputs={
            **dict.fromkeys(["cat", "cp", "opened", "listed", "written", "ignored"], data),
            **{"single": data / "a", "single-ignored": data / "a"},
        },
        input_mode=mode,
    )
    assert result.channels_read == {
        **dict.fromkeys(["cat", "cp", "opened", "single"], True),
        **dict.fromkeys(["listed", "written", "ignored", "single-ignored"], False),
    }
    assert [path.stat().st_ctime_ns for path in data.rglob("*")] == before


def test_a_mapped_file_counts(job_scratch, data, cpu_image):
    program = "import mmap, os; mmap.mmap(os.open('/opt/ml/input/data/t/a', 0), 0, prot=1)[0]"
    request = build_request(cpu_image, output=data.parent / "out", inputs={"t": data, "v": data})
    request["AlgorithmSpecification"]["ContainerEntrypoint"] = ["python", "-c", program]
    assert run_job(request, JobOptions(**WATCH)).channels_read == {"t": True, "v": False}


def test_pipes_and_one_reader_among_several_hosts(shell, data):
    request = shell(
        "ls -l $D; [ $HOST = algo-1 ] || cat $D/piped_0 $D/sharded/*/*/b",
        inputs={"piped": data, "unpiped": data, "sharded": data, "ignored": data},
        hosts=2,
    )
    for channel in request["InputDataConfig"][:2]:
        channel["InputMode"] = "Pipe"
    source_of(request, 2)["S3DataDistributionType"] = "ShardedByS3Key"
    read = run_job(request, JobOptions(**WATCH)).channels_read
    assert read == {"piped": True, "unpiped": False, "sharded": True, "ignored": False}


def test_other_readers_of_the_folder_do_not_count(shell, run_shell, data, tmp_path):
    fields = {"inputs": {"t": data}, "input_mode": "FastFile"}
    idle = start_job(shell("idle", output=tmp_path / "idle", **fields), JobOptions(**WATCH))
    assert idle.wait_for_log("ready", 120)
    assert run_shell("cat $D/t/a", **fields).channels_read == {}
    (data / "a").read_text()
    idle.stop()
    assert idle.wait().channels_read == {"t": False}


def test_a_read_before_an_interruption_counts(shell, data, tmp_path):
    script = "[ -e /opt/ml/checkpoints/c ] || { cat $D/t/a >/opt/ml/checkpoints/c; idle; }"
    request = shell(script, inputs={"t": data, "v": data}, checkpoints=tmp_path / "ck")
    job = start_job(request, JobOptions(**WATCH))
    assert job.wait_for_log("ready", 120)
    job.interrupt()
    assert job.wait().channels_read == {"t": True, "v": False}


def test_a_file_that_is_read_under_another_name_is_never_called_unread(run_shell, data):
    script = "mkdir $D/moved/n; mv $D/moved/a $D/moved/n; ln $D/linked/a $D/l; cat $D/l $D/moved/n/a; rm $D/l"
    result = run_shell(script, WATCH, inputs={"moved": data, "linked": data, "ignored": data})
    assert result.channels_read == {"ignored": False}


def test_what_is_too_large_to_watch_is_unknown(shell, data, tmp_path, monkeypatch):
    monkeypatch.setattr(watching, "MAX_FOLDERS", 3)
    monkeypatch.setattr(channels, "MAX_BYTES_COPIED_TO_WATCH", 1)
    request = shell("cat $D/large/a", inputs={"large": data, "wide": data, "small": data / "a"})
    request["InputDataConfig"][0]["InputMode"] = "FastFile"
    assert run_job(request, JobOptions(**WATCH)).channels_read == {"small": False}


@pytest.mark.parametrize("deaf", ["shares_our_kernel", "open_through_daemon"])
def test_silence_is_unknown_where_events_do_not_arrive(shell, data, monkeypatch, deaf):
    request = shell("", inputs={"t": data})
    request["AlgorithmSpecification"]["ContainerEntrypoint"] = ["true"]
    assert run_job(request, JobOptions(**WATCH)).channels_read == {"t": False}
    monkeypatch.setattr(watching, deaf, lambda *_: False)
    assert run_job(request, JobOptions(**WATCH)).channels_read == {}
