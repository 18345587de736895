"""How a container is started, and what it finds."""

import json

import pytest

from support.jobs import TRAIN, files_in, write_files
from traingate.errors import NoGpuError, UsageError
from traingate.jobs import JobOptions, run_job


@pytest.fixture(scope="module")
def echo_image(make_image):
    return make_image('ENTRYPOINT ["echo", "image"]\nCMD ["unused"]')


@pytest.mark.parametrize(
    ("overrides", "printed"),
    [
        ({}, "image train"),
        ({"ContainerEntrypoint": ["echo", "own"]}, "own"),
        ({"ContainerArguments": ["a b", "$c"]}, "image a b $c"),
        ({"ContainerEntrypoint": ["echo", "own"], "ContainerArguments": ["x"]}, "own x"),
    ],
)
def test_the_command(shell, echo_image, overrides, printed):
    request = shell("", image=echo_image)
    request["AlgorithmSpecification"].update(overrides)
    assert run_job(request).hosts[0].log_tail == f"{printed}\n"


def test_the_container_is_as_plain_as_the_services(run_shell):
    result = run_shell(
        "cd $M; echo $$ >pid; tty >tty; grep CapEff /proc/self/status >caps; ls /dev >dev; hostname >name;"
        "env >env; ls /sys/class/net >net; cp /opt/ml/input/config/* .; head -c 128M /dev/zero >/dev/shm/big",
        hyperparameters={"a": False, "b": ["x", "y"], "text": "é 'q' $HOME"},
        environment={"PRICE": "$5 a b"},
        name="my-job",
    )
    seen = files_in(result.model_path)
    assert result.succeeded
    assert int(seen["pid"]) > 1
    assert seen["tty"] == "not a tty\n"
    assert not int(seen["caps"].split()[1], 16) & 1 << 21  # CAP_SYS_ADMIN
    assert "fuse" not in seen["dev"].split()
    assert seen["name"].strip() != "algo-1"
    assert "eth0" in seen["net"].split()
    assert {"TRAINING_JOB_NAME=my-job", "PRICE=$5 a b"} <= set(seen["env"].splitlines())
    assert ":training-job/my-job\n" in seen["env"]
    assert "\nSM_" not in seen["env"]
    assert json.loads(seen["hyperparameters.json"]) == {
        "a": "False",
        "b": "['x', 'y']",
        "text": "é 'q' $HOME",
    }
    assert json.loads(seen["inputdataconfig.json"]) == {}
    group = {
        "instance_group_name": "homogeneousCluster",
        "instance_type": "ml.m5.xlarge",
        "hosts": ["algo-1"],
    }
    assert json.loads(seen["resourceconfig.json"]) == {
        "current_host": "algo-1",
        "current_instance_type": "ml.m5.xlarge",
        "current_group_name": "homogeneousCluster",
        "hosts": ["algo-1"],
        "instance_groups": [group],
        "network_interface_name": "eth0",
        "topology": None,
    }


def test_the_init_and_shared_memory_can_be_changed(run_shell):
    # One stream, since Docker keeps no order between two.
    script = "exec 2>&1; echo pid $$; head -c 2M /dev/zero >/dev/shm/big"
    result = run_shell(script, {"init": False, "shm_bytes": 2**20})
    assert "pid 1\n" in result.log_tail
    assert "No space left" in result.log_tail


@pytest.mark.parametrize("init", [True, False])
def test_a_missing_train_is_named_with_its_fixes(run_shell, base_image, init):
    result = run_shell("", {"init": init}, image=base_image)
    assert (result.status, result.hosts[0].exit_code) == ("Failed", 127)
    assert all(fix in result.explain() for fix in ("PATH", "ENTRYPOINT", "--onto", "sagemaker-training"))


@pytest.mark.parametrize(
    ("step", "train", "cause"),
    [("RUN chmod 644 /usr/local/bin/train", TRAIN, "644"), ("", TRAIN.replace("\n", "\r\n"), "CRLF")],
    ids=["mode", "line ends"],
)
def test_a_train_that_cannot_run_is_explained(run_shell, make_image, step, train, cause):
    result = run_shell("", image=make_image(f"COPY train /usr/local/bin/\n{step}", {"train": train}))
    assert result.status == "Failed"
    assert cause in result.explain()


def test_an_entrypoint_that_rejects_train_shows_its_arguments(run_shell, make_image):
    result = run_shell("", image=make_image('ENTRYPOINT ["sleep"]'))
    assert "['sleep', 'train']" in result.explain()


def test_a_user_other_than_root_can_read_and_write_everything(run_shell, make_image, shell_image, tmp_path):
    data = write_files(tmp_path / "data", {"deep/a": "1", "main.sh": ""})
    (data / "deep/a").chmod(0o600)
    result = run_shell(
        "set -e; id -u >$M/uid; echo 2 >>$D/t/deep/a; touch $D/t/deep/b /opt/ml/output/data/o /opt/ml/checkpoints/c;"
        "tar -xzf /opt/ml/input/code/sourcedir.tar.gz -C /opt/ml/code",
        image=make_image("USER 1234", base=shell_image),
        inputs={"t": data},
        script=data / "main.sh",
        checkpoints=tmp_path / "checkpoints",
    )
    assert result.succeeded, result.explain()
    assert files_in(result.model_path) == {"uid": "1234\n"}


@pytest.mark.parametrize(
    ("isolated", "place", "channels"),
    [
        (False, "/opt/ml/input/code/sourcedir.tar.gz", []),
        (True, "/opt/ml/input/data/code/sourcedir.tar.gz", ["code"]),
    ],
)
def test_code_arrives_as_an_archive_beside_baked_files(
    shell, make_image, shell_image, tmp_path, isolated, place, channels
):
    source = write_files(tmp_path / "src", {"main.py": "1", "lib/util.py": "2"})
    request = shell(
        f"cp /opt/ml/input/config/* $M; ls /opt/ml/code >$M/baked; tar -tzf {place} >$M/code",
        image=make_image("COPY requirements.txt /opt/ml/code/", {"requirements.txt": ""}, base=shell_image),
        isolated=isolated,
        source_dir=source,
        script="main.py",
    )
    result = run_job(request)
    seen = files_in(result.model_path)
    assert "main.py may not have run" in result.explain()
    assert seen["baked"] == "requirements.txt\n"
    assert seen["code"].split() == ["lib/util.py", "main.py"]
    assert json.loads(seen["hyperparameters.json"])["sagemaker_submit_directory"] == f'"{place}"'
    assert list(json.loads(seen["inputdataconfig.json"])) == channels


def test_an_image_for_another_processor_is_refused(shell):
    with pytest.raises(UsageError, match=r"36xlarge is arm64, but the image is amd64"):
        run_job(shell("", instance_type="ml.p6e-gb200.36xlarge"))


def test_local_gpu_asks_docker_for_the_gpus(shell):
    try:
        devices = run_job(shell("ls /dev", instance_type="local_gpu"), JobOptions()).log_tail
    except NoGpuError as error:
        devices = error.problem
    assert "nvidia" in devices or "[[gpu]]" in devices
