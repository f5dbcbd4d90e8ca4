"""Conversion of PyTorch checkpoints to ONNX."""
