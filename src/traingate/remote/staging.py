"""Put a request's local files on S3, and bring the job's results back to where the request asks."""

import copy
import hashlib
import json
import re
import secrets
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from traingate.errors import UsageError
from traingate.jobs.names import Request
from traingate.jobs.result import ArchiveName
from traingate.jobs.training.code import ARCHIVE_NAME, stage_code
from traingate.jobs.training.outputs import Delivery, Fate, OutputWriter
from traingate.jobs.training.places import output_uri
from traingate.jobs.training.request import SUBMIT_DIRECTORY, hyperparameter
from traingate.remote import UnsupportedOnServiceError
from traingate.runner.storage import CHUNK_BYTES, Storage, StoredObject, download_all, join, local_path
from traingate.runner.syncing import link_above, link_notice

_TRANSFERS = 8
# Our SDK session's default model_dir, in a bucket whose underscore keeps it from existing.
_NOWHERE = re.compile(r"s3://[^/]*_")


def replace_hyperparameter(request: Request, name: str, text: str) -> None:
    """Keep its encoding. Do nothing if the request does not have it."""
    values = request.get("HyperParameters", {})
    if name in values:
        values[name] = text if values[name] == hyperparameter(request, name) else json.dumps(text)


class Staging:
    """Making one settles `request`, which has no local path left in it, and uploads nothing yet."""

    def __init__(self, original: Request, prefix: str, storage: Storage, scratch: Path) -> None:
        self._original, self._storage, self._scratch = original, storage, scratch
        # The random part makes sure that everything under it is ours to delete.
        self.uri = join(prefix, f"{original['TrainingJobName']}-{secrets.token_hex(3)}")
        self._uploads: list[tuple[str, str]] = []
        self.local_inputs: list[tuple[str, str]] = []
        """The channel and the URI of each file that is uploaded for one."""
        self._folders_to_fetch: dict[str, str] = {}
        self.request = self._with_code_staged()
        for channel in self.request.get("InputDataConfig", ()):
            self._stage_channel(channel)
        self._stage_destination("OutputDataConfig", "S3OutputPath", "output")
        self._stage_destination("CheckpointConfig", "S3Uri", "checkpoints")
        self._stage_destination("TensorBoardOutputConfig", "S3OutputPath", "tensorboard")
        self._redirect_by_products()

    def _with_code_staged(self) -> Request:
        source = hyperparameter(self._original, SUBMIT_DIRECTORY) or ""
        if local_path(source) is None:
            return copy.deepcopy(self._original)
        request, archive = stage_code(copy.deepcopy(self._original), self._scratch, self._storage)
        if archive is not None and not request.get("EnableNetworkIsolation"):  # The image downloads its code.
            uri = join(self.uri, "source", ARCHIVE_NAME)
            self._uploads.append((f"file://{archive}", uri))
            replace_hyperparameter(request, SUBMIT_DIRECTORY, uri)
        return request

    def _stage_channel(self, channel: Request) -> None:
        name, source = channel["ChannelName"], channel["DataSource"].get("S3DataSource")
        if source is None or local_path(source["S3Uri"]) is None:
            return
        if source["S3DataType"] != "S3Prefix":
            raise UnsupportedOnServiceError(
                f"The channel {name} is a local manifest, whose entries SageMaker cannot reach.",
                "Put the manifest and its objects on S3, or give the folder itself.",
            )
        objects = self._storage.list(source["S3Uri"]) if source["S3Uri"] != "file://" else []
        if not objects:
            raise UsageError(
                f"The channel {name} has no files at {source['S3Uri']}, and SageMaker refuses an empty one.",
                "Give the folder or file that holds the data.",
            )
        self.local_inputs += [(name, stored.uri) for stored in objects]
        source["S3Uri"] = self._queue(objects, join(self.uri, "input", name, ""))

    def _stage_destination(self, section: str, key: str, name: str) -> None:
        uri = self.request.get(section, {}).get(key, "")
        if local_path(uri) is None:
            return
        self._storage.require_writable(uri, f"{section}.{key}")
        staged = self.request[section][key] = join(self.uri, name)
        if section == "CheckpointConfig":
            self._queue(self._storage.list(uri), staged)
        if section != "OutputDataConfig":
            self._folders_to_fetch[staged] = uri

    def _redirect_by_products(self) -> None:
        """The SDK points these at the output by default. A local job keeps none of them, and nor do we."""
        configs = [self.request.get(name, {}) for name in ("DebugHookConfig", "ProfilerConfig")]
        for name in ("DebugRuleConfigurations", "ProfilerRuleConfigurations"):
            configs += self.request.get(name, ())
        for config in configs:
            if local_path(config.get("S3OutputPath", "")):
                config["S3OutputPath"] = join(self.uri, "debug")
        if _NOWHERE.match(hyperparameter(self.request, "model_dir") or ""):
            replace_hyperparameter(self.request, "model_dir", join(self.uri, "model_dir"))

    def _queue(self, objects: list[StoredObject], folder: str) -> str:
        self._uploads += [(stored.uri, join(folder, stored.key)) for stored in objects]
        return folder

    def upload(self, raise_if_aborted: Callable[[], None]) -> None:
        def copy_one(pair: tuple[str, str]) -> None:
            raise_if_aborted()
            self._copy(*pair)

        with ThreadPoolExecutor(_TRANSFERS) as pool:
            list(pool.map(copy_one, self._uploads))

    def fetch(self, kind: ArchiveName, earlier: Fate) -> Delivery:
        """Leave the model or the output as the local runner would have."""
        stored, wanted = output_uri(self.request, kind), output_uri(self._original, kind)
        if local_path(wanted) is None:
            return Delivery(wanted)
        writer = OutputWriter(self._original, self._storage, self._scratch, lambda: None)
        if self.request["OutputDataConfig"].get("CompressionType") != "NONE":
            return writer.fetch(kind, stored, earlier)
        download_all(self._storage, self._storage.list(join(stored, "")), self._scratch / kind)
        return writer.deliver(kind, {"service": self._scratch / kind}, earlier)

    def fetch_folders(self) -> list[str]:
        """Bring back checkpoints and TensorBoard files, and return what the user should know of it."""
        return [notice for pair in self._folders_to_fetch.items() for notice in self._fetch_folder(*pair)]

    def _fetch_folder(self, staged: str, uri: str) -> list[str]:
        """A checkpoint that the job deleted goes here too. Nothing is written or deleted through a link."""
        prefix = join(staged, "")
        present = {stored.key: stored.uri for stored in self._storage.list(prefix)}
        sent = {target.removeprefix(prefix) for _, target in self._uploads if target.startswith(prefix)}
        links = set()
        for key in sent | present.keys():
            link = link_above(uri, key)
            if link and not (key in sent and key in present and self._same(present[key], join(uri, key))):
                links.add(link)
        for link in links:
            link.unlink()
        for key, source in present.items():
            if not link_above(uri, key):
                self._copy(source, join(uri, key))
        for key in sent - present.keys():
            self._storage.delete(join(uri, key))
        return [link_notice(link) for link in sorted(links)]

    def _same(self, *uris: str) -> bool:
        digests = set()
        for uri in uris:
            digest = hashlib.sha256()
            with self._storage.open(uri) as stream:
                while chunk := stream.read(CHUNK_BYTES):
                    digest.update(chunk)
            digests.add(digest.digest())
        return len(digests) == 1

    def remove(self) -> None:
        for stored in self._storage.list(join(self.uri, "")):
            self._storage.delete(stored.uri)

    def _copy(self, source: str, target: str) -> None:
        with self._storage.open(source) as stream:
            self._storage.upload(stream, target)
