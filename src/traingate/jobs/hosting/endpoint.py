"""A real-time endpoint."""

import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Self

from traingate.causes.diagnosis import Diagnosis
from traingate.errors import TraingateError, UsageError
from traingate.jobs.hosting.exchange import NoAnswer, Reply
from traingate.jobs.hosting.health import START_SECONDS
from traingate.jobs.hosting.invocation import Answer, ModelError, read_invocation, response_of
from traingate.jobs.hosting.model import only_on_the_service
from traingate.jobs.hosting.server import Server
from traingate.jobs.names import arn, unique_name
from traingate.jobs.validation import validate
from traingate.runner.options import JobOptions

__all__ = ["Answer", "Endpoint", "ModelError", "start_endpoint", "validate_config"]

ANSWER_SECONDS = 60
_ACCEPT_SECONDS = 0.25
_TOO_SLOW = Diagnosis(
    "too-slow", "The model is too slow for an endpoint.", "Send less at once, or use a transform."
)
_ONE_VARIANT = {"VariantName": "AllTraffic", "InitialInstanceCount": 1, "InstanceType": "local"}


class Endpoint:
    """A model's server on this machine.

    `start_endpoint` makes one. At the end of a `with` block it is removed at once.
    """

    def __init__(self, server: Server, config: Mapping[str, Any], options: JobOptions) -> None:
        self.name: str = server.name
        """The EndpointName, which is made up unless `start_endpoint` was given one."""
        self._server, self._config, self._max_bytes = server, config, options.max_payload_bytes
        self._variant: str = config["ProductionVariants"][0]["VariantName"]
        self._created, self._deleted = datetime.now(UTC), False
        self._log_when_sound = ""

    @property
    def log_tail(self) -> str:
        """The end of the container's stdout and stderr so far."""
        return self._server.log_tail

    def wait_until_ready(self) -> None:
        """Return once /ping passes steadily. Otherwise remove the container, and raise StartError."""
        self._server.wait_until_ready()

    def wait_for_log(self, pattern: str, timeout: float | None = None) -> bool:
        """Wait for a log line that matches the regex.

        Return False if the server ends or time runs out first.
        """
        return self._server.wait_for_log(pattern, timeout)

    def invoke(
        self,
        body: bytes | str,
        *,
        content_type: str | None = None,
        accept: str | None = None,
        custom_attributes: str | None = None,
    ) -> Answer:
        """Send one request. A 4xx, a 5xx, a time-out or a lost connection raises ModelError."""
        given = {"ContentType": content_type, "Accept": accept, "CustomAttributes": custom_attributes}
        self.wait_until_ready()
        started = time.monotonic()
        reply = self._send(
            {"Body": body, **{name: value for name, value in given.items() if value is not None}}
        )
        attributes = reply.headers.get("X-Amzn-SageMaker-Custom-Attributes")
        return Answer(reply.body, reply.headers.get("Content-Type"), attributes, time.monotonic() - started)

    def invoke_endpoint(self, **fields: Any) -> dict[str, Any]:
        """Send one request as `invoke` does, but with the fields and the response of boto3's call."""
        self.wait_until_ready()
        return response_of(self._send(fields), self._variant)

    def _send(self, fields: Mapping[str, Any]) -> Reply:
        if self._deleted:
            raise UsageError(f"The endpoint {self.name} has been deleted.", "Start another.")
        body, headers = read_invocation({"EndpointName": self.name, **fields}, self._max_bytes)
        if fields.get("TargetVariant", self._variant) != self._variant:
            raise UsageError(
                f"The endpoint has no variant {fields['TargetVariant']}.", f"It has {self._variant}."
            )
        log_before = self.log_tail
        try:
            reply = self._server.send(
                "POST",
                "/invocations",
                body,
                headers,
                seconds=ANSWER_SECONDS,
                accept_seconds=_ACCEPT_SECONDS,
                max_bytes=self._max_bytes,
            )
        except NoAnswer as error:
            diagnosis = self.diagnose("") or (_TOO_SLOW if error.timed_out else None)
            raise ModelError(self.name, 0, f"{error.problem} {self._failure() or ''}", diagnosis) from None
        if not reply.ok:
            text = reply.body.decode(errors="replace")
            refusal = self._server.diagnose_refusal(reply.status, headers)
            diagnosis = self.diagnose(text) if reply.status >= 500 else refusal
            raise ModelError(self.name, reply.status, text, diagnosis)
        self._log_when_sound = log_before
        return reply

    def diagnose(self, text: str = "") -> Diagnosis | None:
        """Return the known cause that fits the log and `text`, the body of an error, or None.

        What was logged before the last good request is left out, as it is not the cause of a later error.
        """
        return self._server.diagnose(text, self._log_when_sound)

    def _failure(self) -> str | None:
        if self._server.running or self._deleted:
            return None
        try:
            return f"`serve` ended with {self._server.wait().host.ending}."
        except TraingateError as error:
            return str(error)

    def describe(self) -> dict[str, Any]:
        """Return the endpoint's present state in the shape of DescribeEndpoint."""
        failure = self._failure()
        status = "Failed" if failure else "InService" if self._server.ready else "Creating"
        return {
            "EndpointName": self.name,
            "EndpointArn": arn("endpoint", self.name),
            "EndpointConfigName": self._config["EndpointConfigName"],
            "ProductionVariants": [
                {"VariantName": self._variant, "CurrentWeight": 1.0, "CurrentInstanceCount": 1}
            ],
            "EndpointStatus": "Deleting" if self._deleted else status,
            **({"FailureReason": failure} if failure else {}),
            "CreationTime": self._created,
            "LastModifiedTime": self._created,
        }

    def delete(self) -> None:
        """Send SIGTERM now and SIGKILL after 30 s. Return once all is removed."""
        self._deleted = True
        with suppress(TraingateError):  # Whatever ended it earlier was raised then.
            self._server.stop()

    def abort(self) -> None:
        """Remove the endpoint without the grace period."""
        self._deleted = True
        self._server.abort()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.abort()

    def __repr__(self) -> str:
        return f"<Endpoint {self.name}>"


def start_endpoint(
    model: Mapping[str, Any],
    config: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    options: JobOptions | None = None,
    start_seconds: float | None = None,
) -> Endpoint:
    """Start a CreateModel request's container in the background. `config` is CreateEndpointConfig's request."""
    name, options = name or unique_name(), options or JobOptions()
    validate({"EndpointName": name, "EndpointConfigName": name}, "CreateEndpoint")
    config = {
        "EndpointConfigName": name,
        **(config or {"ProductionVariants": [{**_ONE_VARIANT, "ModelName": name}]}),
    }
    validate_config(config)
    if options.max_payload_bytes < 1:
        raise UsageError(
            f"The payload limit is {options.max_payload_bytes}.", "Give a number of bytes above 0."
        )
    variant = config["ProductionVariants"][0]
    if start_seconds is None:
        start_seconds = variant.get("ContainerStartupHealthCheckTimeoutInSeconds", START_SECONDS)
    server = Server(
        model, name=name, options=options, instance_type=variant["InstanceType"], start_seconds=start_seconds
    )
    return Endpoint(server, config, options)


def validate_config(config: Mapping[str, Any]) -> None:
    validate(config, "CreateEndpointConfig", _config_problems)
    variants = config["ProductionVariants"]
    for what, asked in (
        ("A serverless endpoint", any("ServerlessConfig" in variant for variant in variants)),
        ("An asynchronous endpoint", "AsyncInferenceConfig" in config),
        ("An endpoint with several variants", len(variants) > 1 or config.get("ShadowProductionVariants")),
        ("An endpoint for inference components", "ModelName" not in variants[0]),
    ):
        if asked:
            raise only_on_the_service(what)


def _config_problems(config: Mapping[str, Any]) -> Iterator[str]:
    for index, variant in enumerate(config["ProductionVariants"]):
        if "InstanceType" not in variant and "ServerlessConfig" not in variant:
            yield f"ProductionVariants[{index}].InstanceType is missing."
