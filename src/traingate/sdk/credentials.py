"""A boto3 session that looks for no credentials until a request must be signed."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import Any

import boto3
import botocore.credentials
import botocore.session
from botocore.credentials import DeferredRefreshableCredentials
from botocore.exceptions import NoCredentialsError

from traingate.jobs.names import region


class _DeferredChain:
    """Creating a client runs the credential chain, whose last links call metadata addresses."""

    def load_credentials(self) -> Any:
        return DeferredRefreshableCredentials(self._look_up, method="deferred")

    @staticmethod
    def _look_up() -> dict[str, Any]:
        found = boto3.Session().get_credentials()
        if found is None:
            raise NoCredentialsError
        keys = found.get_frozen_credentials()
        return {
            "access_key": keys.access_key,
            "secret_key": keys.secret_key,
            "token": keys.token,
            # botocore asks again once under 15 minutes are left, and keys from the chain last at least 10.
            "expiry_time": (datetime.now(UTC) + timedelta(minutes=20)).isoformat(),
        }


@contextmanager
def deferred_credentials() -> Iterator[None]:
    """Give the same to every session made within the block."""
    eager = botocore.credentials.create_credential_resolver
    botocore.credentials.create_credential_resolver = lambda *_, **__: _DeferredChain()
    try:
        yield
    finally:
        botocore.credentials.create_credential_resolver = eager


def offline_boto_session(region_name: str | None = None) -> Any:
    core = botocore.session.get_session()
    core.register_component("credential_provider", _DeferredChain())
    return boto3.Session(
        botocore_session=core, region_name=region_name or core.get_config_variable("region") or region()
    )
