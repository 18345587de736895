"""CreateProcessingJob requests for the shell image."""


def processing_request(image, script, inputs=None, outputs=None, hosts=1):
    """Each input and output is a folder or URI, or a pair of one and more fields. It lies at $P/<name>."""

    def place(name, given, **defaults):
        where, more = given if isinstance(given, tuple) else (given, {})
        uri = where if "://" in str(where) else f"file://{where}"
        return {"S3Uri": uri, "LocalPath": f"/opt/ml/processing/{name}", **defaults, **more}

    return {
        "AppSpecification": {
            "ImageUri": image,
            "ContainerEntrypoint": ["bash", "-c", PRELUDE],
            "ContainerArguments": [script],
        },
        "ProcessingResources": {"ClusterConfig": {"InstanceType": "ml.m5.large", "InstanceCount": hosts}},
        "ProcessingInputs": [
            {"InputName": name, "S3Input": place(name, given, S3DataType="S3Prefix")}
            for name, given in (inputs or {}).items()
        ],
        "ProcessingOutputConfig": {
            "Outputs": [
                {"OutputName": name, "S3Output": place(name, given, S3UploadMode="EndOfJob")}
                for name, given in (outputs or {}).items()
            ]
        },
    }


PRELUDE = (
    'P=/opt/ml/processing; HOST=$(cut -d\\" -f4 /opt/ml/config/resourceconfig.json); cd $P 2>&-; eval "$0"'
)
