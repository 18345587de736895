"""SageMaker script mode. It runs inside the image, and never imports TensorFlow beside the script."""
