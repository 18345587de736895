"""The only door to AWS. It opens when the user names an s3:// URI, a KMS key, ECR or the real service."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from traingate.errors import InfrastructureError, UndecidedError, UsageError

_ACCESS_REMEDY = "Check the name, and the AWS credentials, region and permissions in your environment."


def client(service: str, region: str | None = None) -> Any:
    """Return a boto3 client that uses the caller's own AWS settings, AWS_ENDPOINT_URL included."""
    import boto3
    from botocore.config import Config

    with aws_errors(f"connect to {service}"):
        session = boto3.Session(region_name=region or os.environ.get("AWS_REGION"))
        return session.client(service, config=Config(retries={"mode": "standard"}))


@contextmanager
def aws_errors(action: str) -> Iterator[None]:
    """Report what boto3 raises as "Could not <action>: ..."."""
    from boto3.exceptions import Boto3Error
    from botocore import exceptions

    try:
        yield
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise InfrastructureError(f"Could not {action}: {error}", "Check the network, then retry.") from error
    except (exceptions.BotoCoreError, exceptions.ClientError, Boto3Error) as error:
        raise UndecidedError(f"Could not {action}: {error}", _ACCESS_REMEDY) from error


def split_s3_uri(uri: str) -> tuple[str, str]:
    """Return the bucket and the key. The key is literal: S3 URIs have no quoting or query."""
    bucket, _, key = uri.removeprefix("s3://").partition("/")
    if not uri.startswith("s3://") or not bucket:
        raise UsageError(f"{uri} is not an S3 location.", "Write it as s3://BUCKET/KEY.")
    return bucket, key


def credential_variables() -> dict[str, str]:
    """Return the caller's credentials as the variables that every AWS library reads."""
    import boto3

    with aws_errors("find AWS credentials"):
        found = boto3.Session().get_credentials()
        if found is None:
            raise UsageError(
                "There are no AWS credentials to pass on.", "Sign in to AWS, or do not pass them."
            )
        keys = found.get_frozen_credentials()
    token = {"AWS_SESSION_TOKEN": keys.token} if keys.token else {}
    return {"AWS_ACCESS_KEY_ID": keys.access_key, "AWS_SECRET_ACCESS_KEY": keys.secret_key, **token}
