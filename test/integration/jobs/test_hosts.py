"""Several hosts, and the network between them."""

import json
import socket
import subprocess

import pytest

from support.jobs import files_in, needs_preferences, shell_request, source_of, write_files
from traingate.daemon.client import connect
from traingate.jobs import JobOptions, run_job, start_job
from traingate.jobs.result import Clash


def test_eleven_hosts_find_each_other_and_their_models_merge(run_shell):
    result = run_shell(
        "for n in $(seq 11); do await getent hosts algo-$n; done; ls $M >/tmp/before; cp /tmp/before $M/$HOST;"
        "echo same >$M/shared; cp /opt/ml/input/config/resourceconfig.json /opt/ml/output/data/$HOST",
        hosts=11,
    )
    assert files_in(result.model_path) == {**{f"algo-{n}": "" for n in range(1, 12)}, "shared": "same\n"}
    assert json.loads(files_in(result.output_path)["algo-2"])["hosts"][:4] == [
        "algo-1",
        "algo-10",
        "algo-11",
        "algo-2",
    ]
    assert result.clashes == ()


@needs_preferences
def test_the_first_instance_preference_is_taken(shell_image, tmp_path, job_scratch):
    request = shell_request(shell_image, "cp /opt/ml/input/config/resourceconfig.json $M/$HOST", tmp_path)
    first, second = ({"InstanceType": f"ml.c5.{n}xlarge", "InstanceCount": 4 // n} for n in (2, 4))
    request["ResourceConfig"] = {"InstancePreferences": [first, second]}
    result = run_job(request)
    seen = json.loads(files_in(result.model_path)["algo-2"])
    assert (seen["current_instance_type"], seen["hosts"]) == ("ml.c5.2xlarge", ["algo-1", "algo-2"])
    described = result.describe()["ResourceConfig"]
    assert (described["SelectedInstanceType"], described["SelectedInstanceCount"]) == ("ml.c5.2xlarge", 2)


def test_a_host_that_ends_first_decides_nothing(run_shell):
    late = {"start_delays": {"algo-2": 2}}
    saved = run_shell("echo shard >$M/$HOST", late, hosts=2)
    assert sorted(files_in(saved.model_path)) == ["algo-1", "algo-2"]
    failed = run_shell("[ $HOST = algo-1 ] || exit 130", late, hosts=2)
    assert (failed.status, [host.exit_code for host in failed.hosts]) == ("Failed", [0, 130])
    assert "algo-2" in failed.failure_reason


def test_peers_of_a_failed_host_get_time_and_are_then_stopped(run_shell):
    result = run_shell(
        "case $HOST in algo-1) idle;; algo-2) await getent hosts algo-1; await getent hosts algo-3; exit 3;;"
        "algo-3) await grep algo-2 /etc/hosts; echo done >$M/late;; esac",
        {"peer_wait_seconds": 4},
        hosts=3,
    )
    assert [(host.exit_code, host.aborted) for host in result.hosts] == [(143, True), (3, False), (0, False)]
    assert "algo-2" in result.failure_reason


def test_a_late_host_has_no_name_at_first_and_keeps_it_after_it_exits(shell):
    script = (
        "[ $HOST = algo-2 ] && exit; getent hosts algo-2 || echo unknown;"
        "await grep algo-2 /etc/hosts; getent hosts algo-2"
    )
    result = run_job(shell(script, hosts=2), JobOptions(start_delays={"algo-2": 8}))
    assert result.succeeded
    assert result.hosts[0].log_tail.startswith("unknown\n")


def test_groups_have_their_own_types_channels_and_order(shell, tmp_path):
    request = shell(
        "cp /opt/ml/input/config/resourceconfig.json $M/$HOST; ls $D >$M/$HOST.channels",
        inputs={"t": write_files(tmp_path / "data", {"a": ""})},
    )
    request["ResourceConfig"] = {
        "InstanceGroups": [
            {"InstanceGroupName": "data", "InstanceType": "ml.c5.xlarge", "InstanceCount": 1},
            {"InstanceGroupName": "net", "InstanceType": "ml.p3.2xlarge", "InstanceCount": 2},
        ]
    }
    source_of(request)["InstanceGroupNames"] = ["data"]
    seen = files_in(run_job(request, JobOptions(host_order=["algo-3"])).model_path)
    config = json.loads(seen["algo-2"])
    assert (config["current_group_name"], config["current_instance_type"]) == ("net", "ml.p3.2xlarge")
    assert {group["instance_group_name"]: group["hosts"] for group in config["instance_groups"]} == {
        "data": ["algo-1"],
        "net": ["algo-3", "algo-2"],
    }
    assert [seen[f"algo-{n}.channels"] for n in (1, 2, 3)] == ["t\n", "", ""]


def test_clashes_are_reported(run_shell):
    result = run_shell(
        "echo $HOST >$M/weights; if [ $HOST = algo-1 ]; then touch $M/x; else mkdir $M/x; touch $M/x/y; fi",
        hosts=2,
    )
    both = ("algo-1", "algo-2")
    assert result.clashes == (Clash("model", "weights", both), Clash("model", "x", both))
    assert files_in(result.model_path) == {"weights": "algo-1\n", "x": ""}


@pytest.mark.parametrize("isolated", [False, True])
def test_isolation_cuts_off_this_machine_and_withholds_credentials(shell, fake_aws, monkeypatch, isolated):
    """The only target is this test's own listener, at the address of the job's own bridge."""
    monkeypatch.delenv("TRAINGATE_OFFLINE")
    job = start_job(
        shell("env >$M/env; idle", isolated=isolated),
        JobOptions(pass_credentials=True),
    )
    try:
        assert job.wait_for_log("ready", 120)
        (container,) = connect().containers(
            filters={"label": f"io.traingate.workspace={job._workspace.path}"}
        )
        (network,) = container["NetworkSettings"]["Networks"]
        details = connect().inspect_network(network)
        bridge = details["IPAM"]["Config"][0]["Gateway"]
        with socket.create_server(("", 0)) as listener:
            knock = f"timeout 5 bash -c 'echo >/dev/tcp/{bridge}/{listener.getsockname()[1]}'"
            reached = subprocess.run(["docker", "exec", container["Id"], "sh", "-c", knock]).returncode == 0
    finally:
        job.stop()
    seen = files_in(job.wait().model_path)
    assert details["Internal"] == isolated
    assert reached != isolated
    assert ("AWS_SECRET_ACCESS_KEY=testing" in seen["env"]) != isolated


def test_credentials_stay_out_unless_asked_for(run_shell, fake_aws):
    environment = run_shell("env").log_tail
    assert "AWS_EC2_METADATA_DISABLED=true" in environment
    assert "testing" not in environment
