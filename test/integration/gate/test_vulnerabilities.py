import json

import pytest

from support.command import traingate
from support.debian_programs import docker
from support.gate import check, only, shell_image
from support.registries import Registry, docker_config
from support.scans import CVE, cyclonedx, flaw, grype, judged, trivy
from support.signing import make_keys
from traingate.files import digest_of
from traingate.images.identity import resolve_image

CHECK = "image.vulnerabilities"


@pytest.fixture(scope="module")
def image(make_image):
    return shell_image(make_image, "cksum /opt/ml/input/data/*/* > /opt/ml/model/model.txt")


def write_scan(path, image, *flaws):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(grype(*flaws, image=image, layers=resolve_image(image).diff_ids)))
    return path.read_bytes()


def test_the_judged_files_are_kept_and_the_users_own_stay(tmp_path, image):
    folder = tmp_path / "traingate-report"
    scan = write_scan(folder / "vulnerabilities.json", image, flaw())
    (tmp_path / "s.json").write_text(json.dumps(cyclonedx(image=image, layers=())))
    policy = '[vulnerabilities]\nreport = "traingate-report/vulnerabilities.json"\nsbom = "s.json"'

    verdict = check(image, tmp_path, *only(CHECK), policy=policy)

    assert (verdict.decision, verdict[CHECK].findings[0].key) == ("rejected", CVE)
    assert (folder / "sbom.json").read_bytes() == (tmp_path / "s.json").read_bytes()
    assert verdict.evidence == {
        name: digest_of((folder / name).read_bytes()) for name in ("sbom.json", "vulnerabilities.json")
    }
    assert check(image, tmp_path, *only(CHECK), policy="").evidence == {}
    assert ((folder / "sbom.json").exists(), (folder / "vulnerabilities.json").read_bytes()) == (False, scan)


def test_the_scan_that_promote_stored_says_what_is_new(tmp_path, image, make_image):
    keys, logins = make_keys(tmp_path), docker_config(tmp_path / "docker")
    policy = '[vulnerabilities]\nreport = "scan.json"\n[severity]\ncontract = "off"\nmodel = "off"'
    write_scan(tmp_path / "scan.json", image, flaw(fix=""))
    assert check(image, tmp_path, "--sign", keys.private, policy=policy).decision == "approved"
    newer = make_image("LABEL release=2", base=image)
    write_scan(tmp_path / "scan.json", newer, flaw(fix=""), flaw("CVE-2099-0002"))
    with Registry(tmp_path / "registry") as registry:
        release = f"{registry.host}/trainer:1"
        proof = ["--attestation", "traingate-report/attestation.json", "--key", keys.public]
        promoted = traingate("promote", image, release, *proof, cwd=tmp_path, env=logins)
        assert promoted.returncode == 0, promoted.stderr
        try:
            verdict = check(newer, tmp_path, "--baseline", release, *only(CHECK), env=logins)
        finally:
            docker("rmi", "--no-prune", promoted.stdout.strip())
    assert {found.key: found.new for found in verdict[CHECK].findings} == {CVE: False, "CVE-2099-0002": True}
    assert [(row.baseline, row.candidate, row.worse) for row in verdict.comparisons] == [
        ("1 high", "2 high", True)
    ]


@pytest.fixture(scope="module")
def with_python_package(make_image, image):
    return make_image("COPY RECORD /opt/lib/left_pad-1.0.dist-info/", {"RECORD": "left_pad.py,,"}, base=image)


def report_of(scanner, image, **changes):
    report, layers = scanner(flaw(rating="low"), image=image), resolve_image(image).diff_ids
    if scanner is trivy:
        report["Metadata"]["DiffIDs"] = layers
        report["Metadata"]["OS"] = {"Family": "debian", "Name": changes.get("release", "12.4")}
        report["Results"] = [each for each in report["Results"] if each["Class"] != changes.get("without")]
        return report
    report["source"]["target"]["layers"] = [{"digest": layer} for layer in layers]
    report["distro"] = {"name": changes.pop("found", "debian")}
    report["descriptor"]["db"]["providers"] = {name: {} for name in changes.pop("held", ["debian", "github"])}
    report["descriptor"]["configuration"] = changes
    return report


@pytest.mark.parametrize(
    ("scanner", "changes", "problem"),
    [
        (grype, {"exclude": [], "distro": ""}, ""),
        (grype, {"exclude": ["/opt/**"]}, "Grype was told to leave out /opt/**."),
        (grype, {"distro": "debian:12.4"}, ""),
        (grype, {"distro": "debian:1"}, "Grype took the image for debian:1, and it is debian:12."),
        (grype, {"found": ""}, "Grype did not look up the packages of the image's distribution."),
        (grype, {"held": ["github", "nvd"]}, "Grype's database has no advisories from debian."),
        (grype, {"held": ["debian"]}, "Grype's database has no advisories from github."),
        (trivy, {}, ""),
        (trivy, {"release": "13"}, "Trivy took the image for debian:13, and it is debian:12."),
        (trivy, {"release": "forky/sid"}, "Trivy has no advisories for Debian testing or unstable."),
        (trivy, {"without": "os-pkgs"}, "Trivy did not look up the packages of the image's distribution."),
        (trivy, {"without": "lang-pkgs"}, "Trivy did not look up the image's Python packages."),
    ],
)
def test_a_scan_of_part_of_the_image_does_not_approve_it(
    tmp_path, with_python_package, scanner, changes, problem
):
    report = report_of(scanner, with_python_package, **changes)
    result, _ = judged(tmp_path, report, image=resolve_image(with_python_package))
    assert (result.leaves_undecided, result.problem) == (bool(problem), problem)


@pytest.mark.parametrize(
    ("family", "release", "os_release"),
    [
        ("amazon", "2 (Karoo)", 'ID="amzn"\nVERSION_ID="2"'),
        ("amazon", "2023.6.20241010 (Amazon Linux)", 'ID="amzn"\nVERSION_ID="2023"'),
        ("redhat", "9.4", 'ID="rhel"\nID_LIKE="fedora"\nVERSION_ID="9.4"'),
        ("ubuntu", "20.04-ESM", 'ID=ubuntu\nVERSION_ID="20.04"'),
        ("alpine", "3.20.0_alpha20240329", "ID=alpine\nVERSION_ID=3.20.0_alpha20240329"),
    ],
)
def test_trivys_own_name_for_the_distribution_is_no_mismatch(
    tmp_path, make_image, family, release, os_release
):
    image = make_image("COPY os-release /usr/lib/", {"os-release": os_release})
    report = report_of(trivy, image)
    report["Metadata"]["OS"] = {"Family": family, "Name": release}
    result, _ = judged(tmp_path, report, image=resolve_image(image))
    assert (result.outcome, result.problem) == ("passed", "")


def test_an_image_with_no_python_packages_needs_no_result_for_them(tmp_path, image):
    result, _ = judged(tmp_path, report_of(trivy, image, without="lang-pkgs"), image=resolve_image(image))
    assert result.outcome == "passed"
