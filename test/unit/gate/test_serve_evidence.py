"""What the gate reads into a start script, a server's last words and its answer."""

from email.message import Message

import pytest

from support.gate import bare_subject
from traingate.checks.evidence.own_serve import OwnServe, branches_to_serving
from traingate.checks.serve.doubts import doubt_in_logs, same_prediction
from traingate.checks.serve.excuses import what_it_may_lack
from traingate.checks.serve.other_arguments import says_it_does_not_serve
from traingate.checks.serve.replies import fault_of_reply
from traingate.checks.serve.trial import Trial
from traingate.jobs.hosting.server import Reply
from traingate.policy.rules import Policy, ServeRules


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ('case "$1" in\n  train) fit ;;\n  serve) web ;;\nesac', True),
        ("case $1 in train) fit;; serve) web;; esac", True),
        ('if [ "$1" = "serve" ]; then web; fi', True),
        ('[ "$1" = train ] && exec fit\nexec gunicorn app:app', True),
        ('if sys.argv[1] == "train":\n    train()\nelse:\n    serve()', True),
        ("parser.add_argument('mode')\nif args.mode == 'serve':\n    web()", True),
        ('if sys.argv[1] == "train":\n    fit()\nelse:\n    app.run("0.0.0.0", 8080)', True),
        ("case $1 in train|serve) fit;; esac", False),
        ('parser.add_argument("mode", choices=["train", "serve"])', False),
        ('if settings["mode"] == "serve":\n    export()', False),
        ("print(sys.argv)\nif small:\n    pass\nelse:\n    loaded.serve(x)", False),
        ('if [ "$1" = train ]; then fit; else echo no; fi', False),
    ],
)
def test_a_branch_for_serving_is_told_from_a_mention(code, expected):
    assert branches_to_serving(code) == expected


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ("Serving is not supported.", True),
        ("serve not yet implemented", True),
        ("Unknown command: serve", True),
        ("main.py: error: argument mode: invalid choice: 'serve' (choose from 'train')", True),
        ("Error: No such command 'serve'.", True),
        ("usage: start train", True),
        ("This is a training-only image", True),
        ("/start: 3: exec: serve: not found", True),
        ('  File "/main.py", line 3, in serve\n    raise NotImplementedError\nNotImplementedError', True),
        ('  File "/main.py", line 3, in load\n    raise NotImplementedError\nNotImplementedError', False),
        ("usage: main.py {train,serve}\nmain.py: error: the following arguments are required: --port", False),
        ("/usr/local/bin/serve: 2: exec: gunicorn: not found", False),
        ("ValueError: unsupported pickle protocol: 5", False),
        ("There is no model.pkl, so I cannot serve.", False),
        ("", False),
    ],
)
def test_a_refusal_to_serve_is_told_from_a_crash(log, expected):
    assert bool(says_it_does_not_serve(log)) == expected


@pytest.mark.parametrize(
    ("log", "code", "setting"),
    [
        ("KeyError: 'MODEL_NAME'\nWorker failed to boot.", "", "serve.environment"),
        ("/bin/serve: line 3: WORKERS: unbound variable", "", "serve.environment"),
        ("Please set MODEL_NAME", "", "serve.environment"),
        ("TypeError: expected str, not NoneType", 'os.getenv("SAGEMAKER_PROGRAM")', "serve.environment"),
        ("OSError: Temporary failure in name resolution", "", "job.network"),
        ("KeyError: 'weights'", "", None),
        ("To turn them off, set the variable TF_ENABLE_ONEDNN_OPTS=0\nValueError: bad shape", "", None),
    ],
)
def test_only_what_a_deployment_could_give_excuses_a_death(log, code, setting):
    with bare_subject() as subject:
        remedy = what_it_may_lack(subject, OwnServe(True, text=code), "It ended.", log)
    assert setting in remedy if setting else not remedy


def fault(status, answer, **rules):
    trial = Trial(start_seconds=1, reply=Reply(status, Message(), answer))
    with bare_subject(Policy(serve=ServeRules(**rules))) as subject:
        return fault_of_reply(subject, trial)


@pytest.mark.parametrize(
    ("status", "answer", "expect", "expected"),
    [
        (200, b"7\n", None, None),
        (200, b"\x93NUMPY\xff\x00", None, None),
        (200, b'{"error": null, "label": "banana"}', None, None),
        (200, b"Error: 0.2", "^Error", None),
        (200, b"cat", "^dog", "expect error"),
        (200, b" \n", None, "empty error"),
        (204, b"", None, "empty error"),
        (500, b"7", "7", "status error"),
        (308, b"", None, "not-200 warning"),
        (200, b'{"error": "no model"}', None, "doubtful warning"),
        (200, b'{"message": "x", "predictions": null, "success": false}', None, "doubtful warning"),
        (200, b'{"predictions": []}', None, "doubtful warning"),
        (200, b'{"predictions": []}', "predictions", None),
        (200, b'{"predictions": [0], "success": true}', None, None),
        (200, b"This predictor only supports JSON data", None, "doubtful warning"),
        (200, b'{"scores": [NaN, NaN]}', None, "doubtful warning"),
    ],
)
def test_what_counts_as_an_answer(status, answer, expect, expected):
    found = fault(status, answer, expect=expect)
    assert (found and f"{found.key} {found.severity}") == expected


@pytest.mark.parametrize(
    ("content", "cause"), [(b"\xef\xbb\xbf1,2", "byte order mark"), (b"1,2\r\n", "Windows line ends")]
)
def test_a_refusal_names_what_an_editor_added_to_the_request(tmp_path, content, cause):
    (tmp_path / "row.csv").write_bytes(content)
    assert cause in fault(400, b"bad row", request=str(tmp_path / "row.csv"), content_type="text/csv").problem


def test_a_log_casts_doubt_only_for_the_model_or_the_request():
    traceback = "Traceback (most recent call last):"
    assert "traceback" in doubt_in_logs("", traceback)
    assert "untrained" in doubt_in_logs("could not load weights, using untrained model", "")
    assert not doubt_in_logs(
        f"{traceback}\nCould not load dynamic library 'libcuda.so'", "POST /invocations 200"
    )


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("0.731058", '{"p": [0.73106]}', True),
        ("9.00", "1.00", False),
        ("cat\n", '"cat"', True),
        ("cat", "dog", False),
    ],
)
def test_predictions_are_compared_by_their_values(old, new, same):
    assert same_prediction(old, new) == same
