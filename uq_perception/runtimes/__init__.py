"""TensorRT, OpenVINO, ONNX Runtime and torch behind one protocol."""
