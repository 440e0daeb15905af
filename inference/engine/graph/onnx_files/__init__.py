"""What an ONNX file says that OpenVINO does not pass on: its names, types and operations."""
