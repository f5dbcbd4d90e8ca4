"""Execution of ONNX graphs on the CPU and on GPUs."""
