"""TensorRT, ONNX Runtime and torch behind one protocol."""
