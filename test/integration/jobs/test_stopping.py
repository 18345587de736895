"""Stopping, time limits, checkpoints and spot interruptions."""

from support.jobs import eventually, files_in, write_files
from traingate.jobs import JobOptions, run_job, start_job

SAVE_ON_SIGTERM = "trap 'sleep 0.3; echo saved >$M/marker; exit 0' TERM; idle"


def stopped_when_ready(request, **options):
    job = start_job(request, JobOptions(**options))
    assert job.wait_for_log("ready", 120)
    assert job.describe()["TrainingJobStatus"] == "InProgress"
    job.stop()
    return job.wait()


def test_what_is_saved_after_sigterm_is_kept(shell):
    result = stopped_when_ready(shell(SAVE_ON_SIGTERM))
    assert (result.status, result.secondary_status) == ("Stopped", "Stopped")
    assert files_in(result.model_path) == {"marker": "saved\n"}


def test_sigkill_follows_the_grace_period(shell):
    result = stopped_when_ready(shell("trap '' TERM; echo 1 >$M/early; idle"), grace_seconds=0.5)
    assert result.hosts[0].ending == "exit code 137 (SIGKILL)"
    assert result.hosts[0].killed_after_grace
    assert files_in(result.model_path) == {"early": "1\n"}


def test_a_program_with_no_handler_dies_under_the_init_but_not_as_pid_1(shell):
    request = shell("echo ready; exec sleep 600")
    assert stopped_when_ready(request).hosts[0].signal_name == "SIGTERM"
    assert stopped_when_ready(request, init=False, grace_seconds=0.5).hosts[0].signal_name == "SIGKILL"


def test_the_time_limit_stops_a_job_and_its_unstarted_hosts(run_shell):
    result = run_shell("idle", {"start_delays": {"algo-2": 600}}, max_seconds=2, hosts=2)
    assert (result.status, result.secondary_status) == ("Stopped", "MaxRuntimeExceeded")
    assert result.hosts[1].ending == "never started"


def test_checkpoints_are_restored_and_synced_while_the_job_runs(shell, tmp_path):
    store = write_files(tmp_path / "store", {"old": "1", "keep/x": "2"})
    request = shell(
        "cd /ck; rm old; ln -s /etc/passwd link; cp keep/x new; trap 'ls >$M/ls; exit' TERM; idle",
        checkpoints=store,
    )
    request["CheckpointConfig"]["LocalPath"] = "/ck"
    job = start_job(request)
    eventually(lambda: (store / "new").exists() and not (store / "old").exists())
    (store / "added-later").write_text("")
    assert job.wait_for_log("ready", 120)
    job.stop()
    assert files_in(job.wait().model_path)["ls"].split() == ["keep", "link", "new"]
    assert sorted(path.name for path in store.iterdir()) == ["added-later", "keep", "new"]


def test_hosts_share_one_checkpoint_prefix_and_tensorboard_files_are_kept(shell, tmp_path):
    request = shell(
        "touch /opt/ml/checkpoints/$HOST /opt/ml/output/tensorboard/$HOST",
        checkpoints=tmp_path / "ck",
        hosts=2,
        name="j",
    )
    request["TensorBoardOutputConfig"] = {"S3OutputPath": f"file://{tmp_path}/tb"}
    run_job(request)
    for folder in ("ck", "tb/j/tensorboard-output"):
        assert sorted(path.name for path in (tmp_path / folder).iterdir()) == ["algo-1", "algo-2"]


def test_a_spot_restart_has_only_inputs_and_checkpoints(shell, tmp_path):
    job = start_job(
        shell(
            "C=/opt/ml/checkpoints; if [ -e $C/step ]; then cat $C/step $D/t/a >$M/resumed; ls /tmp >$M/tmp; exit; fi;"
            "touch $M/lost /tmp/lost /opt/ml/output/data/lost; echo x >$D/t/a;"
            "trap 'echo 5 >$C/step; exit 1' TERM; idle",
            checkpoints=tmp_path / "ck",
            inputs={"t": write_files(tmp_path / "data", {"a": "A"})},
        )
    )
    assert job.wait_for_log("ready", 120)
    job.interrupt()
    result = job.wait()
    assert (result.status, result.output_path, len(result.interrupted_attempts)) == ("Completed", None, 1)
    assert files_in(result.model_path) == {"resumed": "5\nA", "tmp": ""}
    statuses = [step["Status"] for step in result.describe()["SecondaryStatusTransitions"]]
    assert statuses == ["Training", "Interrupted", "Training", "Completed"]


def test_the_time_limit_still_holds_after_a_restart(run_shell):
    result = run_shell("idle", {"interrupt_after_seconds": 0}, max_seconds=10)
    assert (result.secondary_status, len(result.interrupted_attempts)) == ("MaxRuntimeExceeded", 1)
