"""Pixel algorithms.

Pixels are upright, C-contiguous, (H, W, 1) or (H, W, 3), uint8 or uint16, and gamma-encoded. A strength is 0 to 2.
Every function is deterministic and thread-safe for distinct pixel arrays.
"""
