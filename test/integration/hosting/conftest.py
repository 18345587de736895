from contextlib import ExitStack

import pytest

from traingate.jobs import JobOptions
from traingate.jobs.hosting.endpoint import start_endpoint
from traingate.jobs.hosting.model import model_request


@pytest.fixture
def serve(server_image, job_scratch):
    """serve(HANDLE=..., model=...) returns an endpoint that is ready. Capitals are the server's variables."""
    with ExitStack() as stack:

        def start(image=server_image, *, options=None, start_seconds=120, **settings):
            environment = {name: settings.pop(name) for name in list(settings) if name.isupper()}
            request = model_request(image, environment=environment, **settings)
            endpoint = start_endpoint(
                request, options=JobOptions(**options or {}), start_seconds=start_seconds
            )
            stack.enter_context(endpoint).wait_until_ready()
            return endpoint

        yield start
