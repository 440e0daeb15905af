"""Runs the ONNX files that OpenVINO cannot, on the CPU. Only such a model imports the library."""
