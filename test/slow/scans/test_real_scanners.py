"""The real syft, osv-scanner, Grype and Trivy on real images, with no network and made-up databases."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.conda_programs import conda_programs
from support.gate import check, only, waiver
from support.made_up_databases import (
    add_grype_record,
    write_grype_seed,
    write_osv_database,
    write_trivy_database,
)
from support.scans import CVE, GHSA, flaw, osv_record

CHECK = "image.vulnerabilities"
SCAN, SBOM = "scan/vulnerabilities.json", "scan/sbom.cdx.json"
MANUAL = (Path(__file__).parents[3] / "docs/vulnerabilities.md").read_text()
STAMPED_SCAN = re.search(r"```sh\n(set -e.*?)```", MANUAL, re.DOTALL)[1]
OF_THE_SBOM = STAMPED_SCAN.replace("scan image", "scan source").replace("--archive image.tar", f"-L {SBOM}")
CRITICAL = {"severity": [{"type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H"}]}
IN_LEFT_PAD = osv_record(flaw(GHSA, aliases=[CVE])) | CRITICAL
IN_GLIBC = osv_record(flaw("DEBIAN-CVE-2099-2", fix="99", package="glibc"), "Debian:12") | CRITICAL
TRIVY = "trivy image --quiet --cache-dir cache --image-src docker --offline-scan --skip-db-update"


@pytest.fixture(scope="module")
def image(make_image):
    """Its top layer holds no package, so its parent has the same SBOM but for the id."""
    return make_image(
        "COPY METADATA /usr/lib/python3/dist-packages/left_pad-1.0.dist-info/\nCOPY train /usr/local/bin/",
        {"METADATA": "Metadata-Version: 2.1\nName: Left_Pad\nVersion: 1.0\n", "train": "#!/bin/sh\n"},
    )


@pytest.fixture
def shell(tmp_path, image):
    programs = conda_programs("syft=1.44.0", "osv-scanner=2.2.2", "grype=0.110.0", "trivy=0.70.0", "jq=1.8.1")
    if not shutil.which("unshare") or subprocess.run(["unshare", "-n", "true"]).returncode:
        pytest.skip("only root can keep the scanners off the network")
    (tmp_path / "scan").mkdir()
    settings = {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "IMAGE": image,
        "OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": str(tmp_path / "osv"),
        "GRYPE_DB_CACHE_DIR": str(tmp_path / "grype"),
        **dict.fromkeys(["SYFT_CHECK_FOR_APP_UPDATE", "GRYPE_CHECK_FOR_APP_UPDATE"], "false"),
        **dict.fromkeys(["GRYPE_DB_AUTO_UPDATE", "GRYPE_DB_VALIDATE_BY_HASH_ON_START"], "false"),
        **dict.fromkeys(["TRIVY_SKIP_VERSION_CHECK", "TRIVY_DISABLE_TELEMETRY"], "true"),
    }

    def run(script, status=0):
        command = ["unshare", "-n", "sh", "-ec", script]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | settings, capture_output=True, text=True
        )
        assert done.returncode == status, done.stderr[-2000:]

    return run


@pytest.fixture
def gate(tmp_path, image):
    def run(*, report=SCAN, sbom=None, more="", of=image):
        keys = "".join(
            f'{key} = "{path}"\n' for key, path in {"report": report, "sbom": sbom}.items() if path
        )
        return check(of, tmp_path, *only(CHECK), policy=f"[vulnerabilities]\n{keys}{more}")

    return run


def said(verdict):
    return verdict.decision, [found.key for found in verdict[CHECK].findings]


def test_osv_scanner_on_the_image_as_the_manual_runs_it(tmp_path, shell, gate, base_image):
    write_osv_database(tmp_path / "osv", "PyPI", [IN_LEFT_PAD])
    write_osv_database(tmp_path / "osv", "Debian", [IN_GLIBC])
    shell(STAMPED_SCAN)
    assert said(gate()) == ("rejected", [IN_GLIBC["id"], GHSA])
    assert "of another image" in gate(of=base_image)[CHECK].problem

    write_osv_database(tmp_path / "osv", "PyPI", [osv_record(flaw(fix="0.9"))])
    write_osv_database(tmp_path / "osv", "Debian", [osv_record(flaw(package="absent"), "Debian:12")])
    shell(STAMPED_SCAN)
    assert said(gate()) == ("approved", [])
    assert said(gate(report="osv.json")) == ("undecided", [])


def test_osv_scanner_with_a_database_missing(tmp_path, shell, gate):
    shell(STAMPED_SCAN, status=1)
    assert said(gate(report="osv.json")) == ("undecided", [])

    write_osv_database(tmp_path / "osv", "PyPI", [IN_LEFT_PAD])
    shell(STAMPED_SCAN)
    verdict = gate(more=f'{waiver(CHECK)}finding = "{CVE}"')
    assert (verdict.decision, "a database for Debian" in verdict[CHECK].problem) == ("undecided", True)


def test_the_manuals_script_does_not_vouch_for_an_empty_database(tmp_path, shell):
    write_osv_database(tmp_path / "osv", "Debian", [IN_GLIBC])
    write_osv_database(tmp_path / "osv", "PyPI", [])
    (tmp_path / SCAN).write_text("the last run's report")
    shell(STAMPED_SCAN, status=1)
    assert not (tmp_path / SCAN).exists()


def test_osv_scanner_on_a_malicious_package(tmp_path, shell, gate):
    write_osv_database(tmp_path / "osv", "Debian", [osv_record(flaw(package="absent"), "Debian:12")])
    write_osv_database(tmp_path / "osv", "PyPI", [osv_record(flaw("MAL-2099-1", "unknown", ""))])
    shell(STAMPED_SCAN)
    assert said(gate()) == ("rejected", ["MAL-2099-1"])


def test_osv_scanner_on_syfts_sbom_misses_the_c_library_and_so_cannot_approve(tmp_path, shell, gate):
    write_osv_database(tmp_path / "osv", "PyPI", [IN_LEFT_PAD])
    write_osv_database(tmp_path / "osv", "Debian", [IN_GLIBC])
    shell(f'syft "docker:$IMAGE" -o cyclonedx-json={SBOM}\n{OF_THE_SBOM}')
    verdict = gate(sbom=SBOM)
    assert said(verdict) == ("rejected", [GHSA])
    assert list(verdict.evidence) == ["sbom.json", "vulnerabilities.json"]
    verdict = gate(sbom=SBOM, more=f'{waiver(CHECK)}finding = "{CVE}"')
    assert verdict.decision == "undecided"
    assert re.fullmatch("From an SBOM, osv-scanner .*", verdict[CHECK].problem)


def test_osv_scanner_on_syfts_sbom_approves_an_image_with_no_distribution(
    tmp_path, shell, gate, make_image, image
):
    bare = make_image(f"COPY --from={image} /usr/lib/python3 /usr/lib/python3", base="scratch")
    write_osv_database(tmp_path / "osv", "PyPI", [osv_record(flaw(fix="0.9"))])
    shell(f"IMAGE={bare}\nsyft docker:$IMAGE -o cyclonedx-json={SBOM}\n{OF_THE_SBOM}")
    assert said(gate(sbom=SBOM, of=bare)) == ("approved", [])


def test_grype_on_the_image_and_on_each_of_syfts_sboms(tmp_path, shell, gate, base_image):
    write_grype_seed(tmp_path / "seed.db")
    shell("grype db import seed.db")
    shell('syft "docker:$IMAGE" -o cyclonedx-json=cdx.json -o spdx-json=spdx.json -o syft-json=syft.json')
    shell(f"grype sbom:cdx.json -o json --file {SCAN}")
    assert gate(sbom="cdx.json")[CHECK].problem == "Grype's database is empty."

    add_grype_record(tmp_path / "grype/6/vulnerability.db", GHSA, "left-pad", "2.0")
    for source in ("docker:$IMAGE", "sbom:cdx.json", "sbom:spdx.json", "sbom:syft.json"):
        shell(f"grype {source} -o json --file {SCAN}")
        assert said(gate(sbom="spdx.json")) == ("rejected", [GHSA]), source
        assert "of another image" in gate(of=base_image)[CHECK].problem, source


def test_grype_with_no_advisories_for_the_distribution_cannot_approve(tmp_path, shell, gate):
    write_grype_seed(tmp_path / "seed.db")
    shell("grype db import seed.db")
    add_grype_record(tmp_path / "grype/6/vulnerability.db", GHSA, "left-pad", "0.9", providers=["github"])
    shell(f"grype docker:$IMAGE -o json --file {SCAN}")
    verdict = gate()
    assert (verdict.decision, verdict[CHECK].problem) == (
        "undecided",
        "Grype's database has no advisories from debian.",
    )


def test_grype_ties_the_sbom_of_a_saved_image_as_the_buildspec_makes_them(tmp_path, shell, gate):
    write_grype_seed(tmp_path / "seed.db")
    shell('grype db import seed.db; docker save "$IMAGE" -o image.tar')
    add_grype_record(tmp_path / "grype/6/vulnerability.db", GHSA, "left-pad", "0.9")
    shell(f"syft docker-archive:image.tar -o syft-json=syft.json -o cyclonedx-json={SBOM}")
    shell(f"grype -o json < syft.json > {SCAN}")
    assert said(gate(sbom=SBOM)) == ("approved", [])
    assert "Nothing ties the SBOM" in gate(report=None, sbom=SBOM)[CHECK].problem


@pytest.mark.parametrize(
    "writer", ["syft docker:$IMAGE -o {}-json", f"{TRIVY} --format {{}} $IMAGE"], ids=["syft", "trivy"]
)
@pytest.mark.parametrize("kind", ["cyclonedx", "spdx"])
def test_an_sbom_is_evidence_only_for_its_own_image(shell, gate, make_image, image, writer, kind):
    shell(f"{writer.format(kind)} > {SBOM}".replace("--format spdx", "--format spdx-json"))
    assert list(gate(report=None, sbom=SBOM).evidence) == ["sbom.json"]
    child = gate(report=None, sbom=SBOM, of=make_image("COPY more /", {"more": "1"}, base=image))
    assert (child.evidence, "of another image" in child[CHECK].problem) == ({}, True)


@pytest.mark.parametrize(
    ("fix", "flags", "expected"),
    [
        ("99", "", ("rejected", [CVE])),
        ("1", "", ("approved", [])),
        ("1", "--distro debian/12", ("approved", [])),
        ("99", "--distro debian/13", ("undecided", [])),
        ("99", "--distro ubuntu/24.04", ("undecided", [])),
    ],
)
def test_trivy_on_the_image(tmp_path, shell, gate, fix, flags, expected):
    write_trivy_database(tmp_path / "cache", CVE, "glibc", fix)
    stamp = "jq --slurpfile db cache/db/metadata.json '.traingate.databases.Trivy = $db[0].UpdatedAt'"
    shell(f"{TRIVY} {flags} --format json --output trivy.json $IMAGE\n{stamp} trivy.json > {SCAN}")
    decision, keys = said(gate())
    assert (decision, [key for key in keys if key != "end-of-life"]) == expected


def test_trivys_report_of_a_scan_for_secrets_is_not_a_clean_one(shell, gate):
    shell(f"{TRIVY} --scanners secret --format json $IMAGE > {SCAN}")
    assert gate()[CHECK].problem == "Trivy reports nothing, and nothing shows that it used a database."
