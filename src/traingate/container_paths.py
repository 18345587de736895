"""The folders that SageMaker fixes inside a container."""

CODE_FOLDER = "/opt/ml/code"
DATA_FOLDER = "/opt/ml/input/data"
MODEL_FOLDER = "/opt/ml/model"
OUTPUT_FOLDER = "/opt/ml/output"
OUTPUT_DATA_FOLDER = "/opt/ml/output/data"
