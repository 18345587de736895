"""traingate check"""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from traingate.remote import service_options
from traingate.text import printable

if TYPE_CHECKING:
    from traingate.images.identity import Image

DEFAULT_REPORT_DIR = Path("traingate-report")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("image", metavar="IMAGE", help="a local image, by tag or id")
    parser.add_argument(
        "--config",
        type=Path,
        metavar="FILE",
        help="the policy (default: the nearest traingate.toml, or [tool.traingate] in pyproject.toml, from this "
        "folder up to the repository's root)",
    )
    baseline = parser.add_mutually_exclusive_group()
    baseline.add_argument("--baseline", metavar="IMAGE", help="the last release: local, or in a registry")
    baseline.add_argument(
        "--baseline-if-exists", metavar="IMAGE", help="the same, but go without if it was never released"
    )
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="ID",
        help="run just this check or group; may be repeated. Such a run is no approval to release",
    )
    parser.add_argument(
        "--report-dir",
        type=Path,
        default=DEFAULT_REPORT_DIR,
        metavar="DIR",
        help="where the reports go (default: %(default)s)",
    )
    parser.add_argument(
        "--keep", action="store_true", help="keep every job's artifacts and whole log beside the reports"
    )
    parser.add_argument("--sign", metavar="KEY", help="attest the verdict with this PEM file or awskms:KEY")
    parser.add_argument("--json", action="store_true", help="print report.json in place of the summary")
    service_options.add_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from traingate.reports.folder import claimed

    with claimed(arguments.report_dir):
        return _check(arguments)


def after_bad_usage(words: Sequence[str]) -> None:
    """A mistyped flag must not leave the last run's approval for the next step to promote."""
    from traingate.reports.folder import withdraw

    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--report-dir", type=Path, nargs="?", default=DEFAULT_REPORT_DIR)
    if folder := parser.parse_known_args(words)[0].report_dir:
        withdraw(folder)


def _check(arguments: argparse.Namespace) -> int:
    from traingate import reports
    from traingate.gate.kept_files import Keeper
    from traingate.gate.run import check_image, check_selection, load_policy
    from traingate.images.identity import hosting_caveat, resolve_image
    from traingate.policy.discovery import policy_out_of_reach
    from traingate.reports import terminal
    from traingate.reports.annotations import annotations
    from traingate.reports.evidence import withdraw_evidence, write_evidence

    report_dir: Path = arguments.report_dir
    policy = load_policy(arguments.config)
    withdraw_evidence(report_dir, policy)  # Only the policy can say that a file there is still needed.
    if policy.path is None and (passed_over := policy_out_of_reach()):
        print(printable(f"{passed_over} is not used. To use it, name it with --config."), file=sys.stderr)
    check_selection(arguments.only, policy)
    signer = None
    if arguments.sign is not None:
        from traingate.release.keys import load_signer

        signer = load_signer(arguments.sign)
    service = service_options.backend_from(arguments)
    image = resolve_image(arguments.image)
    baseline = _baseline(arguments, image)
    evidence: dict[str, bytes] = {}
    keeper = Keeper(report_dir, everything=arguments.keep)
    with terminal.live_progress() as progress:
        verdict = check_image(
            image,
            policy=policy,
            baseline=baseline,
            only=arguments.only,
            progress=progress,
            service=service,
            pytest_options=service_options.pytest_arguments(arguments),
            baseline_evidence=lambda: _stored_scan(baseline),
            evidence=evidence,
            keeper=keeper,
        )
    write_evidence(report_dir, evidence)
    reports.write_reports(verdict, report_dir)
    if signer is not None:
        from traingate.release.attestation import write_attestation

        write_attestation(verdict, report_dir, signer)
    if "serves" in verdict.proven and not verdict.serving_image and (caveat := hosting_caveat(image)):
        print(printable(f"Note: {caveat}"), file=sys.stderr)
    for problem in keeper.problems:
        print(printable(f"Note: {problem}"), file=sys.stderr)
    if os.environ.get("GITHUB_ACTIONS") == "true":
        for line in annotations(verdict):
            print(line, file=sys.stderr if arguments.json else sys.stdout)
    if arguments.json:
        print(json.dumps(verdict.to_json(), indent=2))
    else:
        terminal.print_summary(verdict, report_dir)
    return verdict.exit_status


def _stored_scan(baseline: "Image | None") -> dict[str, bytes]:
    """Ask by digest: the registry's tag may have moved on from the image that Docker holds under it."""
    from traingate.oci.reference import Reference, names_registry
    from traingate.release.evidence import stored_evidence
    from traingate.verdict import SCAN_NAME

    if baseline is None or not names_registry(baseline.reference):
        return {}
    repository = Reference.parse(baseline.reference).repository
    for name in baseline.repo_digests:
        pinned = Reference.parse(name if names_registry(name) else f"docker.io/{name}")
        if pinned.repository == repository and (files := stored_evidence(str(pinned), names=[SCAN_NAME])):
            return files
    return {}


def _baseline(arguments: argparse.Namespace, candidate: "Image") -> "Image | None":
    optional = arguments.baseline is None
    reference = arguments.baseline_if_exists if optional else arguments.baseline
    if reference is None:
        return None
    from traingate.oci.transfer import find_or_pull

    image = find_or_pull(reference, missing_ok=optional, candidate=candidate)
    if image is None:
        print(printable(f"There is no {reference} yet, so there is no baseline."), file=sys.stderr)
    elif image.id == candidate.id:
        print(printable(f"The baseline {reference} is the very image under test."), file=sys.stderr)
    return image
