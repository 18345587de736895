"""Models, endpoint configurations and endpoints."""

import threading
from datetime import UTC, datetime
from typing import Any

from traingate.errors import UsageError
from traingate.jobs.client.base import BaseClient
from traingate.jobs.client.errors import as_client_error, refusals_of
from traingate.jobs.client.promises import kept_on_success
from traingate.jobs.client.records import CONFIGS, ENDPOINTS, MODELS, EndpointRecord
from traingate.jobs.hosting.endpoint import Endpoint, ModelError, start_endpoint, validate_config
from traingate.jobs.hosting.model import validate_model
from traingate.jobs.names import LOCAL_ROLE, Request, arn
from traingate.jobs.validation import echoed, validate

_naming = threading.Lock()
_CREATION_TIMES: dict[str, datetime] = {}


class HostingClient(BaseClient):
    """A model or configuration replaces an earlier one of its name, as in stock local mode."""

    def create_model(self, **fields: Any) -> dict[str, str]:
        with refusals_of("CreateModel"):
            request = self._request({"ExecutionRoleArn": LOCAL_ROLE, **fields})
            validate_model(request)
        MODELS[request["ModelName"]] = request
        return {"ModelArn": self._stamped("model", request["ModelName"], request)}

    def describe_model(self, ModelName: str) -> dict[str, Any]:
        fields = echoed(MODELS.find(ModelName, "DescribeModel"), "DescribeModel")
        name = arn("model", ModelName)
        return {**fields, "ModelArn": name, "CreationTime": _CREATION_TIMES.get(name)}

    def delete_model(self, ModelName: str) -> dict[str, Any]:
        MODELS.find(ModelName, "DeleteModel")
        MODELS.pop(ModelName, None)
        return {}

    def create_endpoint_config(self, **fields: Any) -> dict[str, str]:
        with refusals_of("CreateEndpointConfig"):
            request = self._request(fields)
            validate_config(request)
        _model_of(request, "CreateEndpointConfig")
        name = request["EndpointConfigName"]
        CONFIGS[name] = request
        return {"EndpointConfigArn": self._stamped("endpoint-config", name, request)}

    def describe_endpoint_config(self, EndpointConfigName: str) -> dict[str, Any]:
        fields = echoed(CONFIGS.find(EndpointConfigName, "DescribeEndpointConfig"), "DescribeEndpointConfig")
        name = arn("endpoint-config", EndpointConfigName)
        return {**fields, "EndpointConfigArn": name, "CreationTime": _CREATION_TIMES.get(name)}

    def delete_endpoint_config(self, EndpointConfigName: str) -> dict[str, Any]:
        CONFIGS.find(EndpointConfigName, "DeleteEndpointConfig")
        CONFIGS.pop(EndpointConfigName, None)
        return {}

    def create_endpoint(self, **fields: Any) -> dict[str, str]:
        with refusals_of("CreateEndpoint"), _naming:
            validate(fields, "CreateEndpoint")
            name = fields["EndpointName"]
            if earlier := ENDPOINTS.get(name):
                if earlier.endpoint.describe()["EndpointStatus"] in ("Creating", "InService"):
                    raise UsageError(
                        f'Cannot create already existing endpoint "{name}".',
                        "Delete it first, update it, or choose another name.",
                    )
                earlier.delete()
            ENDPOINTS[name] = self._start_endpoint(fields, "CreateEndpoint")
        return {"EndpointArn": self._created("endpoint", name, fields)}

    def update_endpoint(self, **fields: Any) -> dict[str, str]:
        """Return once the new server has taken over. If it does not start, the old one goes on serving."""
        with refusals_of("UpdateEndpoint"):
            validate(fields, "UpdateEndpoint")
            name = fields["EndpointName"]
            old = ENDPOINTS.find(name, "UpdateEndpoint")
            new = self._start_endpoint(fields, "UpdateEndpoint")
        new.wait_until_ready()
        ENDPOINTS[name] = new
        old.delete()
        return {"EndpointArn": arn("endpoint", name)}

    def describe_endpoint(self, EndpointName: str) -> dict[str, Any]:
        return self.endpoint(EndpointName).describe()

    def delete_endpoint(self, EndpointName: str) -> dict[str, Any]:
        """Return once the server has ended and all is removed."""
        record = ENDPOINTS.find(EndpointName, "DeleteEndpoint")
        ENDPOINTS.pop(EndpointName, None)
        record.delete()
        return {}

    def invoke_endpoint(self, **fields: Any) -> dict[str, Any]:
        endpoint = ENDPOINTS.find(
            fields.get("EndpointName", ""), "InvokeEndpoint", "ValidationError"
        ).endpoint
        try:
            return endpoint.invoke_endpoint(**fields)
        except (ModelError, UsageError) as error:
            raise as_client_error(error, "InvokeEndpoint", "ValidationError") from None

    def endpoint(self, name: str) -> Endpoint:
        return ENDPOINTS.find(name, "DescribeEndpoint").endpoint

    def wait_for_endpoint(self, name: str) -> None:
        """Raise StartError if the server does not come up."""
        ENDPOINTS.find(name, "DescribeEndpoint").wait_until_ready()

    def _start_endpoint(self, fields: Request, operation: str) -> EndpointRecord:
        config = CONFIGS.find(fields["EndpointConfigName"], operation)
        with kept_on_success() as files:
            model = files.written(_model_of(config, operation))
            endpoint = start_endpoint(model, config, name=fields["EndpointName"], options=self._options())
        return EndpointRecord(endpoint, files)

    def _stamped(self, kind: str, name: str, request: Request) -> str:
        _CREATION_TIMES[arn(kind, name)] = datetime.now(UTC)
        return self._created(kind, name, request)


def _model_of(config: Request, operation: str) -> Request:
    return MODELS.find(config["ProductionVariants"][0].get("ModelName", ""), operation)
