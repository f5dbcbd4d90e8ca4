"""Sensors, the throttle and durable file operations. Nothing here depends on photos or models."""
