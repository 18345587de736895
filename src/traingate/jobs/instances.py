"""What an instance is to a container, in every kind of job."""

import re

from traingate import aws
from traingate.errors import UsageError
from traingate.images.identity import Image
from traingate.jobs.names import region
from traingate.runner.options import JobOptions

_ARM_INSTANCE = re.compile(r"ml\.[a-z]+\d+g[a-z]*\.|ml\.p6e-gb|ml\.u-p6e-gb")


def check_architecture(image: Image, instance_type: str, field: str) -> None:
    """This machine may emulate another processor; an instance does not."""
    built_for = image.attributes.get("Architecture")
    needed = "arm64" if _ARM_INSTANCE.match(instance_type) else "amd64"
    if instance_type.startswith("ml.") and built_for != needed:
        raise UsageError(
            f"{field} {instance_type} is {needed}, but the image is {built_for}.",
            f"Build the image with --platform linux/{needed}, or choose another instance type.",
        )


def wants_gpus(instance_type: str, options: JobOptions) -> bool:
    return instance_type == "local_gpu" if options.gpus is None else options.gpus


def base_environment(options: JobOptions, isolated: bool) -> dict[str, str]:
    return {
        "AWS_REGION": region(),
        # On EC2, a container would otherwise find the machine's own role, and AWS's images would report usage.
        "AWS_EC2_METADATA_DISABLED": "true",
        "OPT_OUT_TRACKING": "true",
        **(aws.credential_variables() if options.pass_credentials and not isolated else {}),
    }
