"""Each known cause on a real job, beside the most similar failure that it must not claim.

Where a case follows a public report, its comment names the repository and the number.
"""

import textwrap

import pytest

from support.framework_images import catalogue_base
from support.jobs import eventually, leftovers, write_files
from traingate.daemon.client import connect
from traingate.jobs import JobOptions, build_request, run_job, start_job, start_processing_job

READ = "open('/opt/ml/input/data/{}').read()"
ARGUMENTS = "import argparse; p = argparse.ArgumentParser(); p.add_argument({}); p.parse_args()"
SETTINGS = "import json; settings = json.load(open('/opt/ml/input/config/hyperparameters.json'))\n"
SETUP = "from setuptools import setup; setup(name='mine', packages=[])"
DATA = {"rows.csv": "1,2\n", "more/test.csv": "3,4\n"}


@pytest.fixture(scope="module")
def toolkit_image():
    return catalogue_base("toolkit")


@pytest.fixture(params=["toolkit_image", "cpu_image"], ids=["AWS's toolkit", "our launcher"])
def launcher_image(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def job(tmp_path, job_scratch):
    """job(image, source or {name: source}) runs the first file as the script."""

    def run(image, files=None, *, whole_folder=True, options=None, **settings):
        files = {"job.py": files} if isinstance(files, str) else files or {}
        code = write_files(tmp_path / "code", {name: textwrap.dedent(text) for name, text in files.items()})
        if files:
            settings |= {"script": code / next(iter(files)), "source_dir": code if whole_folder else None}
        usual = {"inputs": {"training": write_files(tmp_path / "data", DATA)}, "isolated": True}
        settings["environment"] = {"PIP_RETRIES": "1", **settings.get("environment", {})}
        request = build_request(image, output=tmp_path / "out", **usual | settings)
        return run_job(request, JobOptions(**options or {}))

    return run


def assert_told(result, cause, *words):
    assert result.status == "Failed", result.explain()
    assert (result.diagnosis and result.diagnosis.cause) == cause, result.explain()
    for word in words:
        assert word in "\n".join(result.explain().splitlines()[-2:])


SCRIPTS = {
    # aws/sagemaker-python-sdk 1292
    "a channel's variable": (
        "import os; os.environ['SM_CHANNEL_TRAIN']",
        {},
        ("missing-channel", "SM_CHANNEL_TRAIN", "channels are: training."),
    ),
    "another variable": ("import os; os.environ['DATABASE']", {}, (None,)),
    # aws/amazon-sagemaker-examples 415
    "a variable that is None": (
        "import os; os.environ.get('SM_CHANNEL_TRAIN').split('/')",
        {},
        ("missing-channel", "SM_CHANNEL_TRAIN"),
    ),
    "None for another reason": (
        "import os; os.environ['SM_CHANNEL_TRAINING'], os.environ.get('SM_CHANNEL_TEST'), None.split()",
        {},
        (None,),
    ),
    # aws/sagemaker-python-sdk 1720
    "a flag too many": (
        ARGUMENTS.format("'--model-dir'"),
        {"hyperparameters": {"model_dir": "s3://bucket/model"}},
        ("unknown-hyperparameter", "does not take model_dir"),
    ),
    "a switch": (
        ARGUMENTS.format("'--balanced', action='store_true'"),
        {"hyperparameters": {"balanced": True}},
        ("switch-with-a-value", "--balanced"),
    ),
    "a flag too few": (
        ARGUMENTS.format("'--epochs', required=True"),
        {},
        ("missing-hyperparameter", "--epochs", "are: none"),
    ),
    "a module that was left behind": (
        {"job.py": "import helpers", "helpers.py": ""},
        {"whole_folder": False},
        ("not-submitted", "code/helpers.py", "Only job.py was submitted", "--source-dir"),
    ),
    "a module in a subfolder": (
        {"job.py": "import helpers", "src/helpers.py": ""},
        {},
        ("not-on-path", "src/helpers.py"),
    ),
    "a module that is nowhere": ("import absent", {}, ("missing-module", "Only job.py", "install it")),
    "a module that it does without": (
        "import traceback\ntry: import absent\nexcept ImportError: traceback.print_exc()\n1 / 0",
        {},
        (None,),
    ),
    # aws/sagemaker-python-sdk 1225 imports such a name
    "a name of another version": ("from numpy import float_", {}, ("other-version", "float_", "numpy 2.")),
    "a requirement under isolation": (
        {"job.py": "", "requirements.txt": "# ours\nnumpy\nNo_Such.Package>=1\n"},
        {},
        ("pip-no-network", "requirements.txt, line 3", "network isolation"),
    ),
    "a requirement that is none": (
        {"job.py": "", "requirements.txt": "numpy\npandas=2.0\n"},
        {},
        ("pip-failed", "requirements.txt, line 2", "pandas=2.0", "isolation is not the cause"),
    ),
    # aws/sagemaker-mxnet-training-toolkit 135
    "a call to AWS": (
        "import boto3; boto3.client('s3', endpoint_url='http://127.0.0.1:9').list_buckets()",
        {},
        ("no-credentials", "Under network isolation"),
    ),
    "a signal to the script": (
        "import os; os.kill(os.getpid(), 4)",
        {},
        ("illegal-instruction", "CPU may lack"),
    ),
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script(name, launcher_image, job):
    files, settings, expected = SCRIPTS[name]
    assert_told(job(launcher_image, files, **settings), *expected)


PROGRAMS = {
    # aws/sagemaker-python-sdk 2521
    "no toolkit": ("import os; os.environ['SM_MODEL_DIR']", {}, ("no-toolkit", "this image has none")),
    "no toolkit, and no such channel": ("import os; os.environ['SM_CHANNEL_TRAIN']", {}, ("no-toolkit",)),
    # aws/amazon-sagemaker-examples 670
    "a channel's folder": (READ.format("train/rows.csv"), {}, ("missing-channel", "are: training.")),
    "a pattern in place of a channel": (READ.format("*/*.json"), {}, (None,)),
    # aws/amazon-sagemaker-examples 3513
    "a file too deep": (READ.format("training/test.csv"), {}, ("missing-data", "It has more/test.csv")),
    "a file of another name": (READ.format("training/data.csv"), {}, ("missing-data", "rows.csv")),
    "a fault in a file that is there": (
        "raise KeyError('label not found in /opt/ml/input/data/training/rows.csv')",
        {},
        (None,),
    ),
    # aws/amazon-sagemaker-examples 1618
    "a subfolder as a file": (READ.format("training/more"), {}, ("folder-as-file", "holds test.csv")),
    "a channel as a file": (READ.format("training"), {}, ("folder-as-file", "rows.csv")),
    # awslabs/ml-io 18
    "a pipe as a folder": (
        READ.format("training/rows.csv"),
        {"input_mode": "Pipe"},
        ("pipe-mode", "training_0"),
    ),
    "flags": (
        ARGUMENTS.format("'mode'); p.add_argument('--lr', required=True"),
        {},
        ("no-arguments", "--lr"),
    ),
    "no place for train": (ARGUMENTS.format("'--lr'"), {}, ("refuses-train",)),
    # aws/sagemaker-python-sdk 613
    "a number as text": (
        SETTINGS + "range(settings['epochs'])",
        {"hyperparameters": {"epochs": 3}},
        ("hyperparameter-is-text", 'epochs is "3"'),
    ),
    "other text": ("range('three')", {"hyperparameters": {"epochs": 3}}, (None,)),
    # aws/sagemaker-python-sdk 3487
    "a value in quotes": (
        SETTINGS + "{'adam': 1}[settings['optimizer']]",
        {"hyperparameters": {"optimizer": "adam"}, "encoding": "json"},
        ("hyperparameter-in-quotes", "optimizer"),
    ),
    # aws/sagemaker-python-sdk 1546
    "a library": ("import ctypes; ctypes.CDLL('libGL.so.1')", {}, ("missing-library", "libGL.so.1")),
    # aws/sagemaker-rl-container 61
    "the driver": ("import ctypes; ctypes.CDLL('libcuda.so.1')", {}, ("no-gpu",)),
    "a program": ("import subprocess; subprocess.run('ffmpeg')", {}, ("missing-program", "ffmpeg")),
    "a program behind a login shell": (
        "import os; os.execlp('bash', 'bash', '-lc', 'pip --version')",
        {},
        ("missing-program", "/opt/venv/bin/pip", "login shell"),
    ),
    "a module of another Python": (
        "import os; os.execl('/usr/bin/python3', '/usr/bin/python3', '-c', 'import pip')",
        {},
        ("missing-module", "another Python runs it"),
    ),
    "a Python with no library": (
        "pass",
        {"environment": {"PYTHONHOME": "/opt/conda"}},
        ("python-does-not-start", "PYTHONHOME"),
    ),
    "a rename into the model": (
        "import os; os.replace(__file__, '/opt/ml/model/weights')",
        {},
        ("rename-across-mounts", "shutil.move"),
    ),
    "a file that is no program": ("open('labels.txt')", {}, (None,)),
    "exit 127 alone": ("raise SystemExit(127)", {}, ("missing-program", "127")),
    "a download": (
        "import socket; socket.getaddrinfo('weights.invalid', 80)",
        {},
        ("no-network", "isolation"),
    ),
    "a peer that is not there": (
        "raise OSError('algo-2: Temporary failure in name resolution')",
        {},
        (None,),
    ),
    "model_dir on S3": (
        SETTINGS + "open(settings['model_dir'] + '/weights', 'w')",
        {"hyperparameters": {"model_dir": "s3://bucket/job/model"}},
        ("model-dir-on-s3", "network isolation keeps out of reach"),
    ),
    "model_dir on S3, unused": (
        "1 / 0",
        {"hyperparameters": {"model_dir": "s3://bucket/job/model"}},
        (None,),
    ),
    "memory": ("b'x' * 2**30", {"options": {"memory_bytes": 2**26}}, ("out-of-memory", "--memory")),
    "a crash": ("import os; os.kill(os.getpid(), 11)", {}, (None,)),
    "a failure file alone": (
        "open('/opt/ml/output/failure', 'w').write(\"No module named 'lightgbm'\"); raise SystemExit(255)",
        {},
        ("missing-module", "lightgbm"),
    ),
}


@pytest.fixture(scope="module")
def program_image(make_image, python_image):
    """Its ENTRYPOINT runs the Python in $PROGRAM, from a file, so that a traceback quotes the line."""
    start = '#!/bin/sh\nprintf %s "$PROGRAM" > /tmp/main.py\nexec python /tmp/main.py "$@"\n'
    return make_image('COPY start /\nENTRYPOINT ["/start"]', {"start": start}, base=python_image)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_of_the_image(name, program_image, job):
    source, settings, expected = PROGRAMS[name]
    variables = {"PROGRAM": source, **settings.get("environment", {})}
    assert_told(job(program_image, **settings | {"environment": variables}), *expected)


def test_an_entrypoint_that_passes_the_toolkit_by(make_image, toolkit_image, job):
    image = make_image(
        """ENTRYPOINT ["python", "-c", "import os; os.environ['SM_MODEL_DIR']"]""", base=toolkit_image
    )
    assert_told(job(image), "no-toolkit", "starts its program without it")


def test_a_job_with_no_script(toolkit_image, job):  # NVIDIA-Merlin/Merlin 1023
    assert_told(job(toolkit_image), "no-script", "SAGEMAKER_PROGRAM")


def test_files_in_the_images_code_folder(make_image, toolkit_image, job):
    image = make_image("COPY notes.txt /opt/ml/code/", {"notes.txt": ""}, base=toolkit_image)
    assert_told(job(image, "pass"), "code-folder-in-use", "notes.txt")


PACKAGE = {"steps/fit.py": "open('/opt/ml/model/weights', 'w').write('1')", "setup.py": SETUP}
# pip then builds with the image's own setuptools, which needs no network.
OWN_SETUPTOOLS = {"environment": {"PIP_NO_BUILD_ISOLATION": "0"}}


def test_our_launcher_runs_a_script_in_a_folder_of_a_package(cpu_image, job):  # aws/sagemaker-python-sdk 3737
    result = job(cpu_image, PACKAGE, **OWN_SETUPTOOLS)
    assert result.model_path, result.explain()


def test_setup_py_is_named_where_the_toolkit_cannot(toolkit_image, job):
    assert_told(job(toolkit_image, PACKAGE, **OWN_SETUPTOOLS), "setup-py", "steps/fit.py")


def test_a_setup_py_that_raises(cpu_image, job):
    result = job(cpu_image, {"job.py": "", "setup.py": "open('README.rst')"}, **OWN_SETUPTOOLS)
    assert_told(result, "pip-failed", "setup.py", "README.rst")


def test_a_kill_from_outside_is_not_laid_to_the_image(shell, job_scratch):
    running = start_job(shell("idle"))
    assert running.wait_for_log("ready", 120)
    eventually(lambda: leftovers(job_scratch))
    connect().kill(leftovers(job_scratch)[0])
    assert_told(running.wait(), "killed", "may not be the image's")


def test_a_processing_job_is_told_its_cause(base_image, tmp_path, job_scratch):
    source = {
        "S3Uri": f"file://{write_files(tmp_path / 'data', DATA)}",
        "LocalPath": "/opt/ml/processing/in",
        "S3DataType": "S3Prefix",
    }
    request = {
        "AppSpecification": {
            "ImageUri": base_image,
            "ContainerEntrypoint": ["cat", "/opt/ml/processing/in/test.csv"],
        },
        "ProcessingInputs": [{"InputName": "raw", "S3Input": source}],
        "ProcessingResources": {"ClusterConfig": {"InstanceType": "local", "InstanceCount": 1}},
    }
    assert_told(start_processing_job(request).wait(), "missing-data", "input raw", "more/test.csv")


def test_the_sdks_exception_names_the_cause(cpu_image, tmp_path, job_scratch):
    estimators = pytest.importorskip("sagemaker.estimator")
    from sagemaker.exceptions import UnexpectedStatusException

    from traingate.sdk import LocalSession

    write_files(tmp_path, {"job.py": "import os; os.environ['SM_CHANNEL_TRAIN']", "data/a.csv": "1"})
    estimator = estimators.Estimator(
        cpu_image,
        "role",
        1,
        "local",
        entry_point=str(tmp_path / "job.py"),
        output_path=f"file://{tmp_path}/out",
        sagemaker_session=LocalSession(),
    )
    with pytest.raises(
        UnexpectedStatusException, match=r"Likely cause: It reads SM_CHANNEL_TRAIN.* channels are: training\."
    ):
        estimator.fit(f"file://{tmp_path}/data")
