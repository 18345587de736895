"""Symptoms that several causes share."""

import re

NETWORK_ERROR = re.compile(
    "(?i)(?P<words>Temporary failure in name resolution|Name or service not known|Network is unreachable"
    "|Could not resolve host|Could not connect to the endpoint URL|unable to resolve host address"
    "|bad address '|no such host)"
)
NO_FILE = r"(?i)no such file|not found|not exist|no file|can.?(no)?t (open|find|access)|unable to open|ENOENT"
NO_MODULE = (
    r"(?:No module named|Cannot find module|there is no package called) ['\"\u2018]?(?P<module>[\w.@/-]*\w)"
)
NO_PROGRAM = r"^(?!.*/opt/ml/model).*?(?<![\w.+-])(?P<program>[\w.+-]+): (?:command )?not found\s*$"
NO_ARGUMENTS = r"error: the following arguments are required: (?P<flags>.+)"
PIP_FAILED = (
    r"train: pip install .* exited|Install(Requirements|Module)Error|CalledProcessError.*pip\W+install"
)
# As Python, bash and dash put it.
NO_VARIABLE = r"(?:KeyError: '|: )(?P<variable>{})(?:'$|: unbound variable|: parameter (null or )?not set)"
