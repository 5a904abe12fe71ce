"""Other people's detectors as ONNX files: what the graph tells of their outputs and head."""
