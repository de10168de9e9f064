"""Recognisers that describe a face with an ONNX network: `sface`, and a user's own."""
