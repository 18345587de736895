"""The gate serves what it trained. The selftest's catalogue has a case for each further cause."""

import base64
import json
import os
import re
from types import SimpleNamespace

import pytest

from support.command import traingate
from support.gate import SAVES_A_MODEL, check, explained, findings, only, shell_image
from support.signing import make_keys
from traingate.checks.evidence.serve_file import find_serve_file
from traingate.daemon.containers import why_no_gpu
from traingate.gate.run import check_image, load_policy
from traingate.images.files import ImageFiles
from traingate.images.identity import resolve_image
from traingate.jobs import start_job

FROM_THE_MODEL = "answer = headers['Content-Type'] + open('/opt/ml/model/model.txt').read()"


@pytest.fixture(scope="module")
def trainer(make_image):
    return shell_image(make_image, SAVES_A_MODEL)


@pytest.fixture(scope="module")
def both(make_image, server_image):
    files = {"train": f"#!/bin/sh\n{SAVES_A_MODEL}\n"}
    return make_image("COPY train /usr/local/bin/", files, base=server_image)


def serving(folder, **environment):
    (folder / "row.csv").write_text("1,2")
    variables = "".join(f"environment.{name} = {json.dumps(code)}\n" for name, code in environment.items())
    return f'[serve]\nrequest = "row.csv"\ncontent_type = "text/csv"\n{variables}'


def test_another_image_proves_serves_and_is_named_in_what_is_signed(trainer, server_image, tmp_path):
    policy = serving(tmp_path, HANDLE=FROM_THE_MODEL) + f"image = '{server_image}'\nexpect = '^text/csv[0-9]'"
    keys = make_keys(tmp_path)
    verdict = check(trainer, tmp_path, "--sign", str(keys.private), policy=policy)
    assert (verdict.decision, verdict.proven) == ("approved", ("starts", "trains", "serves")), explained(
        verdict
    )
    assert verdict["serve.contract"].outcome == "passed"
    served_by = resolve_image(server_image).id
    reports = tmp_path / "traingate-report"
    signed = json.loads(base64.b64decode(json.loads((reports / "attestation.json").read_text())["payload"]))
    details = signed["predicate"]["configuration"][1]["annotations"]["io.traingate"]
    assert verdict.serving_image.id == details["serving_image"] == served_by
    assert served_by[:19] in (reports / "report.html").read_text()


def test_an_own_serve_that_dies_rejects_the_image_with_no_policy(make_image, trainer, tmp_path):
    files = {"web": "#!/bin/sh\nexec gunicorn app:app\n"}
    image = make_image("COPY web /opt/\nRUN ln -s /opt/web /usr/local/bin/serve", files, base=trainer)
    verdict = check(image, tmp_path, *only("serve"))
    result = verdict["serve.starts"]
    assert (findings(verdict), result.findings[0].key) == ({"serve.starts": "failed"}, "missing-module")
    assert "gunicorn: not found" in result.logs
    assert result.reproduce.endswith("--only serve.starts")


def test_a_ping_proves_nothing(both, tmp_path):
    verdict = check(both, tmp_path, *only("serve"))
    assert (verdict.decision, verdict["serve.starts"].outcome) == ("approved", "passed")
    assert "serve.request" in verdict.unproven["serves"]


def test_a_failed_request_rejects_the_image_and_shows_no_secret(both, tmp_path):
    handle = "print(os.environ['DB_PASSWORD'], flush=True); open('/opt/ml/model/model.pkl')"
    verdict = check(
        both, tmp_path, *only("serve"), policy=serving(tmp_path, HANDLE=handle, DB_PASSWORD="k3Jx9QmZ7vLp")
    )
    assert findings(verdict) == {"serve.answers": "failed"}
    assert "model.pkl, which the archive lacks" in verdict["serve.answers"].problem
    assert "k3Jx9QmZ7vLp" not in json.dumps(verdict.to_json())


def test_the_answer_is_shown_beside_the_proof(both, tmp_path):
    (tmp_path / "traingate.toml").write_text(serving(tmp_path, HANDLE=f"{FROM_THE_MODEL}; answer = 'setosa'"))
    done = traingate("check", both, *only("serve.starts", "serve.answers", "serve.uses-model"), cwd=tmp_path)
    assert re.search(r"(?s)Proven: serves\s+Served: row.csv .* setosa", done.stdout), done.stdout


def test_a_server_that_needs_no_artifact_proves_nothing_even_if_its_answers_vary(both, tmp_path):
    policy = serving(tmp_path, HANDLE="answer = time.time_ns()")
    verdict = check(both, tmp_path, *only("serve.starts", "serve.answers", "serve.uses-model"), policy=policy)
    assert (findings(verdict), verdict.proven) == ({"serve.uses-model": "warned"}, ())


def test_what_another_image_does_with_the_old_artifact_or_as_another_user_only_warns(
    make_image, trainer, server_image, tmp_path
):
    old = shell_image(make_image, "echo 1 2 > /opt/ml/model/old.txt")
    unprivileged = make_image("USER nobody", base=server_image)
    policy = serving(tmp_path, HANDLE=FROM_THE_MODEL) + f"image = '{unprivileged}'"
    selection = only("serve.baseline", "serve.contract")
    verdict = check(trainer, tmp_path, "--baseline", old, *selection, policy=policy)
    assert findings(verdict) == {"serve.baseline": "warned", "serve.contract": "warned"}, explained(verdict)
    assert [found.key for found in verdict["serve.contract"].findings] == ["user"]


def test_a_gpu_image_that_gets_no_gpu_may_not_be_able_to_serve(make_image, trainer, tmp_path):
    steps, files = "COPY serve /usr/local/bin/", {"serve": "#!/bin/sh\nexit 1\n"}
    outcomes = [
        check(make_image(f"{steps}\n{more}", files, base=trainer), tmp_path, *only("serve.starts"))[
            "serve.starts"
        ].outcome
        for more in ("", "ENV CUDA_VERSION=12.4 NVIDIA_VISIBLE_DEVICES=all")
    ]
    assert outcomes == ["failed", "warned" if why_no_gpu() else "failed"]


def test_a_model_from_the_service_may_need_more_than_this_machine(make_image, trainer):
    image = make_image("COPY serve /usr/local/bin/", {"serve": "#!/bin/sh\nexit 1\n"}, base=trainer)
    service = SimpleNamespace(has_gpu=False, start_job=start_job)
    result = check_image(image, only=["serve.starts"], service=service)["serve.starts"]
    assert (result.could_not_check, result.required, "SageMaker" in result.problem) == (True, False, True)


@pytest.mark.parametrize(
    ("rule", "status", "words"),
    [
        ("image = 'traingate-no-such-server:1'", 3, "serve.image"),
        ("environment.'not a name' = 'x'", 2, "[serve]"),
        ("request = 'large'", 2, "over 6 MiB"),
    ],
)
def test_an_endpoint_that_cannot_be_is_refused_before_any_job(trainer, tmp_path, rule, status, words):
    (tmp_path / "large").write_bytes(bytes(6 * 2**20 + 1))
    (tmp_path / "traingate.toml").write_text(f"[serve]\n{rule}")
    done = traingate("check", trainer, cwd=tmp_path)
    assert (done.returncode, words in done.stderr, "Checking" in done.stderr) == (status, True, False)


def test_init_writes_the_section_and_asks_for_an_image_if_this_one_does_not_serve(trainer, both, tmp_path):
    path = tmp_path / "traingate.toml"
    assert traingate("init", trainer, cwd=tmp_path).returncode == 0
    assert '# image = "my-server:1"' in path.read_text()
    assert traingate("init", both, "--force", cwd=tmp_path).returncode == 0
    assert "# image =" not in path.read_text()
    assert not load_policy(path).serve.is_described
    (tmp_path / "data").mkdir()
    (tmp_path / "data/request.csv").write_text("1,2")
    section = re.search(r"(?s)\[serve\].*?\n\n", path.read_text())[0]
    path.write_text(re.sub(r"(?m)^# ", "", section))
    assert load_policy(path).serve.content_type == "text/csv"


def test_a_serve_behind_a_linked_folder_is_found(make_image):
    steps = "COPY serve /opt/v1/\nRUN ln -s /opt/v1 /opt/current\nENV PATH=/opt/current:$PATH"
    assert find_serve_file(resolve_image(make_image(steps, {"serve": "#!/bin/sh\n"}))).head == b"#!/bin/sh\n"


def test_an_image_with_no_serve_costs_no_container_where_its_layers_can_be_read(trainer, monkeypatch):
    image, opened, enter = resolve_image(trainer), [], ImageFiles.__enter__
    monkeypatch.setattr(ImageFiles, "__enter__", lambda files: opened.append(files) or enter(files))
    assert find_serve_file(image) is None
    top = ((image.attributes.get("GraphDriver") or {}).get("Data") or {}).get("UpperDir", "")
    assert len(opened) == (0 if os.path.isdir(top) else 1)
