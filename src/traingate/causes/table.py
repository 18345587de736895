"""The known causes. Of those that fit one line, the first is told. docs/causes.md is written from this table."""

from traingate.causes.evidence import code, data, launcher, machine
from traingate.causes.failure import Kind
from traingate.causes.row import Cause
from traingate.causes.symptoms import (
    NETWORK_ERROR,
    NO_ARGUMENTS,
    NO_FILE,
    NO_MODULE,
    NO_PROGRAM,
    NO_VARIABLE,
    PIP_FAILED,
)

_TRAINING: tuple[Kind, ...] = ("training",)
_JOBS: tuple[Kind, ...] = ("training", "processing")
_SERVING: tuple[Kind, ...] = ("serving",)
_ALL = _JOBS + _SERVING
_NAME_THE_CHANNEL = "Call the channel {channel} in the job's inputs, or read one that the job has."
_SEND_A_FOLDER = "as the source folder (--source-dir, or source_dir in an estimator or the policy)"
_ALLOW_THE_NETWORK = "The gate gives a network only with job.network = true in the policy."

FAULTS_OF_A_SERVER = {
    "missing-module": "missing-module",
    "missing-program": "missing-module",
    "read-only-model": "read-only-model",
    "too-deep": "too-deep",
    "missing-file": "missing-file",
}
"""The causes that count anywhere in a server's log and bear on a verdict, each with its key there."""

CAUSES = (
    # How the container ended
    Cause(
        name="cannot-start",
        kinds=_TRAINING,
        symptom=r"^exit code (1|2|126|127|255)\b",
        seen_in="ending",
        evidence=launcher.start_fault,
        problem="{fault}",
        remedy="{remedy}",
    ),
    Cause(
        name="out-of-memory",
        kinds=_ALL,
        symptom=r"^exit code .*out of memory",
        seen_in="ending",
        problem="It ran out of memory, and the kernel killed it.",
        remedy="Give Docker more memory, or have the program use less.",
    ),
    Cause(
        name="killed",
        kinds=_JOBS,
        symptom=r"^exit code \d+ \(SIG(KILL|TERM|INT|HUP)\)|\nExitCode (-9|-15|137)\n",
        seen_in="ending",
        evidence=machine.nothing_else_went_wrong,
        problem="A signal that traingate did not send ended it, and the signal may not be the image's. "
        "`docker kill`, a restart of Docker and a machine that is short of memory all look like this.",
        remedy="Run it again. If it ends at the same point, look for what in the image sends the signal.",
    ),
    Cause(
        name="illegal-instruction",
        kinds=_ALL,
        symptom=r"^exit code 132\b|\nExitCode (-4|132)\n",
        seen_in="ending",
        problem="It hit an illegal instruction. The CPU may lack instructions that a wheel needs, such as AVX.",
        remedy="Try another machine, without emulation, or install a build for this CPU. Avoid -march=native.",
    ),
    # The submitted code
    Cause(
        name="pip-no-network",
        kinds=_TRAINING,
        symptom=PIP_FAILED,
        seen_in="ending",
        evidence=code.pip_had_no_network,
        problem="pip could not install the submitted {file}, as {why} keeps the package index out of reach.",
        remedy=f"Install those packages in the image, or submit their wheels with the code. {_ALLOW_THE_NETWORK}",
    ),
    Cause(
        name="pip-failed",
        kinds=_TRAINING,
        symptom=PIP_FAILED,
        seen_in="ending",
        evidence=code.pip_refused_a_file,
        problem="pip could not install the submitted {file}, and isolation is not the cause: {error}",
        remedy="Correct that file. If the job does not need it, leave it out of the source folder.",
    ),
    Cause(
        name="setup-py",
        kinds=_TRAINING,
        symptom=r"No module named '?(?P<path>[\w.-]+/[\w./-]*\w)",
        evidence=code.script_run_as_module,
        problem="The submitted setup.py makes AWS's toolkit run {script} as a module, which fails in a subfolder.",
        remedy="Move the script to the top of the source folder, or leave setup.py out.",
    ),
    Cause(
        name="code-folder-in-use",
        kinds=_TRAINING,
        symptom=r"python[\d.]*: (can't open file|No module named)",
        evidence=launcher.code_folder_in_use,
        problem="/opt/ml/code is not empty in the image (it holds {files}), so the script was not fetched.",
        remedy="Move those files elsewhere. The toolkit unpacks submitted code only into an empty /opt/ml/code.",
    ),
    Cause(
        name="no-script",
        kinds=_TRAINING,
        symptom=r"'NoneType' object has no attribute 'endswith'|The training entry point name is empty",
        evidence=launcher.no_program_named,
        problem="The image's toolkit runs a script that it is sent, and this job has none.",
        remedy="Name one (--script, entry_point or job.script), or set SAGEMAKER_PROGRAM in the image.",
    ),
    # Modules and programs
    Cause(
        name="not-submitted",
        kinds=_TRAINING,
        symptom=NO_MODULE,
        evidence=code.module_left_behind,
        problem="It imports {module}, and {place} was not sent with it. {sent}",
        remedy=f"Submit {{folder}} {_SEND_A_FOLDER}.",
    ),
    Cause(
        name="not-on-path",
        kinds=_TRAINING,
        symptom=NO_MODULE,
        evidence=code.module_in_a_subfolder,
        problem="It imports {module}, which was submitted as {place}, where Python does not look.",
        remedy="Import it by its path from the top of the source folder, or move it beside the script. "
        "If a package of that name is meant, install it.",
    ),
    Cause(
        name="other-version",
        kinds=_JOBS,
        symptom=r"No module named '(?P<module>\w+\.[\w.]+)'"
        r"|cannot import name '(?P<name>\w+)' from '(?P<parent>[\w.]+)'",
        evidence=code.other_version,
        problem="It imports {part}, which the image's {package} {version} does not have.",
        remedy="Install the version of {package} that the code was written for, or change the import.",
    ),
    Cause(
        name="missing-module",
        kinds=_ALL,
        symptom=NO_MODULE,
        evidence=code.module_of_another_python,
        problem="It cannot import {module}, although the image has {package} {version}, so another Python runs it.",
        remedy="Start it with the Python on the image's PATH: see its #! line, and what its start script does to PATH.",
    ),
    Cause(
        name="missing-module",
        kinds=_TRAINING,
        symptom=NO_MODULE,
        evidence=code.module_not_sent,
        problem="It needs the module {module}, which is neither installed nor submitted. {sent}",
        remedy=f"If it is yours, submit the folder that holds it {_SEND_A_FOLDER}. If not, install it in the image.",
    ),
    Cause(
        name="missing-module",
        kinds=_ALL,
        symptom=NO_MODULE,
        problem="It needs the module {module}, which the image lacks.",
        remedy="Install it in the image, for the interpreter that runs the program. If it is yours, copy it in.",
    ),
    Cause(
        name="missing-program",
        kinds=_ALL,
        symptom=NO_PROGRAM,
        evidence=code.program_on_the_images_path,
        problem="It cannot find {program}, although the image has {path} on its PATH, so something changed PATH.",
        remedy="A login shell (`bash -l`) resets PATH, and so do `su` and `sudo`. Drop that, or give the whole path.",
    ),
    Cause(
        name="missing-program",
        kinds=_ALL,
        symptom=NO_PROGRAM,
        problem="It needs the program {program}, which is not on the image's PATH.",
        remedy="Install it in the image, or put its folder on PATH with ENV.",
    ),
    Cause(
        name="missing-program",
        kinds=_ALL,
        symptom=r"No such file or directory: '(?P<program>[\w.+-]+)'",
        evidence=code.program_of_a_subprocess,
        problem="It needs the program {program}, which is not on the image's PATH.",
        remedy="Install it in the image, or put its folder on PATH with ENV.",
    ),
    Cause(
        name="missing-program",
        kinds=_JOBS,
        symptom=r"^exit code 127\b",
        seen_in="ending",
        last_resort=True,
        problem="Exit code 127 means that a command was not found.",
        remedy="Install it in the image, or put its folder on PATH with ENV.",
    ),
    Cause(
        name="no-gpu",
        kinds=_ALL,
        symptom=r"(?:Error|shared libraries): (?P<words>libcuda\.so\.1|Found no NVIDIA driver"
        r"|Torch not compiled with CUDA|No CUDA GPUs are available"
        r"|Attempting to deserialize object on a CUDA device)",
        evidence=machine.had_no_gpu,
        problem='It needs a GPU ("{words}"), and got none.',
        remedy="Have it use the CPU where there is no GPU, or run a GPU image on a machine that has one.",
    ),
    Cause(
        name="missing-library",
        kinds=_ALL,
        symptom=r"(?:Error|shared libraries): (?P<library>lib[\w.+-]+): cannot open shared object file",
        problem="It needs the system library {library}, which the image lacks. pip does not install those.",
        remedy="Install the system package that holds it, such as libgl1 for libGL or libgomp1 for libgomp.",
    ),
    # Variables, arguments and hyperparameters
    Cause(
        name="missing-channel",
        kinds=_TRAINING,
        symptom=NO_VARIABLE.format(r"SM_CHANNEL_[\w-]+"),
        evidence=data.variable_of_no_channel,
        of_the_request=True,
        problem="It reads {variable}, which is set only for a channel called {channel}. {channels}",
        remedy=_NAME_THE_CHANNEL,
    ),
    Cause(
        name="no-toolkit",
        kinds=_TRAINING,
        symptom=NO_VARIABLE.format(r"SM_[\w-]+"),
        evidence=launcher.no_launcher,
        problem="It reads {variable}. SageMaker does not set the SM_ variables: the toolkit does, and {why}.",
        remedy="Use /opt/ml/model and /opt/ml/input/data/CHANNEL in their place. Or install sagemaker-training, "
        "name the program with ENV SAGEMAKER_PROGRAM, and have no ENTRYPOINT or `train` of your own.",
    ),
    Cause(
        name="missing-channel",
        kinds=_TRAINING,
        symptom=r"(Type|Attribute|Value)Error: .*\bNone(Type)?\b",
        evidence=data.script_reads_other_channels,
        last_resort=True,
        of_the_request=True,
        problem="It reads {variable}, which is set only for a channel called {channel}. {channels}",
        remedy=_NAME_THE_CHANNEL,
    ),
    Cause(
        name="refuses-train",
        kinds=_TRAINING,
        symptom=r"unrecognized arguments: train$|unexpected extra argument \(train\)",  # argparse and Click
        evidence=launcher.has_entrypoint,
        problem="An ENTRYPOINT gets the one argument `train`, and this one refuses it.",
        remedy="Accept that argument, and read the hyperparameters from /opt/ml/input/config/hyperparameters.json.",
    ),
    Cause(
        name="unknown-hyperparameter",
        kinds=_TRAINING,
        symptom=r"error: unrecognized arguments: (?P<words>.+)",
        evidence=launcher.flags_of_hyperparameters,
        problem="Each hyperparameter reaches the script as a flag, and the script does not take {names}.",
        remedy="Spell the flag as the hyperparameter is spelt, or use parse_known_args(). The SDK's TensorFlow "
        "estimator adds model_dir by itself.",
    ),
    Cause(
        name="switch-with-a-value",
        kinds=_TRAINING,
        symptom=r"error: unrecognized arguments: (?P<value>True|False)\b",
        evidence=launcher.true_or_false,
        problem="Each hyperparameter reaches the script with a value, and a switch such as {flags} takes none.",
        remedy='Replace action="store_true" with a flag that takes text, and compare that with "True".',
    ),
    Cause(
        name="missing-hyperparameter",
        kinds=_TRAINING,
        symptom=NO_ARGUMENTS,
        evidence=launcher.under_launcher,
        of_the_request=True,
        problem="It requires {flags}, and a script's flags come only from hyperparameters. The job's are: {names}.",
        remedy="Add the hyperparameter, or give the flag a default. A channel's folder is in SM_CHANNEL_<NAME>.",
    ),
    Cause(
        name="no-arguments",
        kinds=_TRAINING,
        symptom=NO_ARGUMENTS,
        evidence=launcher.outside_launcher,
        problem="It requires {flags}, but it is started as {command}. Hyperparameters are not passed as arguments.",
        remedy="Read them from /opt/ml/input/config/hyperparameters.json, or give the flags defaults.",
    ),
    Cause(
        name="hyperparameter-is-text",
        kinds=_TRAINING,
        symptom=r"TypeError: .*\bstr\b|can't multiply sequence|Error: .*Got '",
        evidence=launcher.number_as_text,
        problem='Every value in hyperparameters.json is text, so {name} is "{value}" and not a number.',
        remedy="Convert it where it is read, as with int() or float().",
    ),
    Cause(
        name="hyperparameter-in-quotes",
        kinds=_TRAINING,
        symptom=r"""Error: .*?'(?P<value>"[^"]+")'""",
        evidence=launcher.value_in_quotes,
        problem="The hyperparameter {name} is encoded as JSON, as it is in a job with a script, so it has quotes.",
        remedy="Decode the values of hyperparameters.json with json.loads, or take them from the script's flags.",
    ),
    # Data
    Cause(
        name="pipe-mode",
        kinds=_TRAINING,
        symptom=NO_FILE,
        evidence=data.folder_of_a_pipe,
        problem="It reads the folder {folder}, and the channel {channel} is in Pipe mode, which makes no folder.",
        remedy="Read the FIFO {folder}_0, and _1 for the next epoch, or use File mode.",
    ),
    Cause(
        name="missing-channel",
        kinds=_TRAINING,
        symptom=NO_FILE,
        evidence=data.path_of_no_channel,
        of_the_request=True,
        problem="It reads {path}, which exists only for a channel called {channel}. {channels}",
        remedy=_NAME_THE_CHANNEL,
    ),
    Cause(
        name="missing-data",
        kinds=_JOBS,
        symptom=NO_FILE,
        evidence=data.file_not_in_input,
        of_the_request=True,
        problem="It opens {path}, which the input {input} lacks. {held}",
        remedy="Point that input at the folder that holds the file, or read a file that is there.",
    ),
    Cause(
        name="folder-as-file",
        kinds=_JOBS,
        symptom=r"(?i)is a directory",
        evidence=data.folder_in_input,
        of_the_request=True,
        problem="It opens {path} as a file, and that is a folder, which holds {files}.",
        remedy="Open the files in it. An input is always a folder, even of one file, and keeps its subfolders.",
    ),
    Cause(
        name="rename-across-mounts",
        kinds=_JOBS,
        symptom=r"Invalid cross-device link.*/opt/ml/",
        problem="It renames a file into or out of a folder under /opt/ml, and each of those is a mount of its own.",
        remedy="Use shutil.move, or write the temporary file in the folder where it will stay.",
    ),
    # The network
    Cause(
        name="model-dir-on-s3",
        kinds=_TRAINING,
        symptom=r"s3://|Unable to locate credentials|Could not connect to the endpoint URL",
        evidence=machine.model_dir_out_of_reach,
        problem="model_dir is {place}, which {why} keeps out of reach.",
        remedy="Save to SM_MODEL_DIR, and set model_dir to /opt/ml/model or False.",
    ),
    Cause(
        name="no-credentials",
        kinds=_ALL,
        symptom=r"Unable to locate credentials",
        evidence=machine.had_no_credentials,
        problem="It calls AWS, and has no credentials. {why}",
        remedy="Hand it those files as an input or in the model, so that it need not fetch them itself.",
    ),
    Cause(
        name="no-network",
        kinds=_ALL,
        symptom=NETWORK_ERROR.pattern,
        evidence=machine.had_no_network,
        problem='It reached for the network ("{words}"), which {why} cuts off.',
        remedy=f"Put what it downloads into the image, an input or the model. {_ALLOW_THE_NETWORK}",
    ),
    # Servers
    Cause(
        name="read-only-model",
        kinds=_SERVING,
        symptom=r"(?i)^(?P<line>.*(read-?only (file ?system|database)|\bEROFS\b).*)",
        problem="It writes into the model folder, and /opt/ml/model is read-only: {line}",
        remedy="Put caches and other new files under /tmp.",
    ),
    Cause(
        name="too-deep",
        kinds=_SERVING,
        symptom=NO_FILE,
        evidence=data.deeper_in_model,
        problem="It wants /opt/ml/model/{file}, and the archive has that too deep, as {found}.",
        remedy="The service strips no folder. Save or pack the content of {folder} at the top.",
    ),
    Cause(
        name="missing-file",
        kinds=_SERVING,
        symptom=NO_FILE,
        evidence=data.file_not_in_model,
        problem="It wants /opt/ml/model/{file}, which the archive lacks. {held}",
        remedy="{remedy}",
    ),
    Cause(
        name="training-only-file",
        kinds=_SERVING,
        symptom=r"No such file or directory: '(?P<path>/opt/ml/(output|input|checkpoints)/[^']*)'",
        problem="It wants {path}, which only a training job has. A server gets nothing but /opt/ml/model.",
        remedy="Save that file under /opt/ml/model in training, and read it from there.",
    ),
    Cause(
        name="pickled-in-main",
        kinds=_ALL,
        symptom=r"(?:Can't get attribute|'__main__' has no attribute) '(?P<name>\w+)'(?: on <module '__main__'|$)",
        problem="A pickle refers to {name} in `__main__`, which was the script that saved it and is now another.",
        remedy="Define {name} in a module that both programs import, and save the model again.",
    ),
    Cause(
        name="nothing-behind-proxy",
        kinds=_SERVING,
        symptom=r"502 Bad Gateway",
        last_resort=True,
        problem="A proxy such as nginx answers, but cannot reach the application behind it.",
        remedy="Check that the application starts, and listens on the socket or port that the proxy names.",
    ),
    Cause(
        name="content-type",
        kinds=_SERVING,
        symptom=r"^status (?P<status>415|406)$",
        seen_in="ending",
        evidence=machine.sent_header,
        problem="Status {status} means that it does not take the request's type. The request had {header}.",
        remedy="Name a type that it takes: --content-type and --accept, serve.content_type and serve.accept in the "
        "policy, or a predictor's serializer and deserializer.",
    ),
)
