"""traingate inspect PATH"""

import argparse
import json

from traingate.artifacts import ModelArchive
from traingate.artifacts.render import render
from traingate.errors import ExitStatus


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="PATH", help="a model.tar.gz, a folder, a model file or an s3:// URI")
    parser.add_argument("--json", action="store_true", help="print one JSON document")


def run(arguments: argparse.Namespace) -> ExitStatus:
    archive = ModelArchive(arguments.path)
    print(json.dumps(archive.to_dict(), indent=2) if arguments.json else render(archive))
    return ExitStatus.FAILED if archive.errors else ExitStatus.GOOD
