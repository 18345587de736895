"""Convert a Keras HDF5 model to the protobuf file that keras-js runs in a browser, and read one back."""
