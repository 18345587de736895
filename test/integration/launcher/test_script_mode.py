"""The launcher finds, installs and calls a script as sagemaker-training does."""

import json

import pytest

from support.launcher import saved
from support.wheels import wheel_bytes

DESCRIBE = """
    import json, os, sys
    launcher = open(f"/proc/{os.getppid()}/maps").read()
    json.dump(
        {
            "argv": sys.argv[1:],
            "folder": os.getcwd(),
            "variables": {name: value for name, value in os.environ.items() if name.startswith("SM_")},
            "launcher_has_tensorflow": "libtensorflow" in launcher,
        },
        open("/opt/ml/model/seen.json", "w"),
    )
"""
AWKWARD = "a b 'c' \"d\" $HOME `id` ; é 日本"


def seen(job):
    result = job.wait()
    assert result.succeeded, result.explain()
    return json.loads(saved(result.model_path)["seen.json"])


def test_the_script_sees_what_awss_launcher_gives_it(launch, tmp_path):
    def use_awss_launcher(request):
        call = "from sagemaker_training.cli.train import main; main()"
        request["AlgorithmSpecification"]["ContainerEntrypoint"] = ["python", "-c", call]

    (tmp_path / "digit").write_text("7")
    values = {
        "text": AWKWARD,
        "flag": False,
        "k": 1.5,
        "list": ["x", 1],
        "map": {"b": 2, "a": 1},
        "no-ne": None,
    }
    settings = {"hyperparameters": values, "inputs": {"my-data": tmp_path}, "name": "same"}
    ours = seen(launch(DESCRIBE, **settings))
    theirs = seen(launch(DESCRIBE, edit=use_awss_launcher, **settings))

    assert ours["argv"] == [
        *("--flag", "False", "-k", "1.5", "--list", "['x', 1]"),
        *("--map", "a=1,b=2", "--no-ne", "", "--text", AWKWARD),
    ]
    assert ours["variables"]["SM_CHANNEL_MY-DATA"] == "/opt/ml/input/data/my-data"
    assert theirs.pop("launcher_has_tensorflow")
    assert not ours.pop("launcher_has_tensorflow")
    assert ours == theirs


def test_plain_strings_and_a_tuning_job(launch):
    values = {"text": AWKWARD, "a=b": 1, "model_dir": "s3://bucket/m", "_tuning_objective_metric": "loss"}
    found = seen(launch(DESCRIBE, hyperparameters=values, encoding="str", name="trial-7"))
    assert found["argv"] == ["--a=b", "1", "--model_dir", "s3://bucket/m/trial-7/model", "--text", AWKWARD]


def test_a_shell_entry_point_gets_its_arguments_and_no_requirements(launch):
    files = {"run.sh": 'python job.py "$@"', "job.py": DESCRIBE, "requirements.txt": "./missing.whl"}
    assert seen(launch(files, hyperparameters={"text": AWKWARD}))["argv"] == ["--text", AWKWARD]


def test_requirements_are_installed_and_the_source_root_is_importable(launch):
    files = {
        "bin/job.py": "import extra, helper",
        "helper.py": DESCRIBE,
        "requirements.txt": "./extra-1.0-py3-none-any.whl",
        "extra-1.0-py3-none-any.whl": wheel_bytes("extra", "1.0"),
    }
    assert seen(launch(files))["folder"] == "/opt/ml/code"


def test_a_setup_py_makes_it_a_package(launch):
    files = {
        "job.py": "import importlib.metadata as m, helper; assert __spec__.name == 'job' and m.version('mine')",
        "helper.py": DESCRIBE,
        "setup.py": "import setuptools; setuptools.setup(name='mine', version='1', py_modules=['job'])",
    }
    # Despite its name, this value turns off build isolation, which would need an index.
    assert seen(launch(files, environment={"PIP_NO_BUILD_ISOLATION": "0"}))["argv"] == []


def test_the_variable_beats_the_hyperparameter(launch):
    files = {"job.py": "raise SystemExit(1)", "other.py": DESCRIBE}
    found = seen(launch(files, environment={"SAGEMAKER_PROGRAM": "other.py"}))
    assert found["variables"]["SM_USER_ENTRY_POINT"] == "other.py"


def test_a_framework_hook_runs_instead_and_its_exit_code_counts(launch):
    (host,) = launch("pass", environment={"SAGEMAKER_TRAINING_MODULE": "os:abort"}).wait().hosts
    assert host.exit_code == 134
    assert host.failure_text.startswith("os:abort was killed by signal 6")


def test_baked_code_blocks_the_download_and_the_failure_says_so(launch):
    def leave_a_file_there(request):
        command = "mkdir -p /opt/ml/code && touch /opt/ml/code/baked.txt && exec train"
        request["AlgorithmSpecification"]["ContainerEntrypoint"] = ["sh", "-c", command]

    reason = launch("pass", edit=leave_a_file_there).wait().failure_reason
    assert "job.py is not in /opt/ml/code, which holds baked.txt" in reason
    assert "only if the image leaves that folder empty" in reason


@pytest.mark.parametrize("name", ["../job.py", "my job.py", "-job.py"])
def test_unsafe_entry_point_names_are_refused(launch, name):
    result = launch("pass", environment={"SAGEMAKER_PROGRAM": name}).wait()
    assert f"The entry point {name!r} is not allowed" in result.failure_reason
