"""Executors run tasks for the coordinator: in a local worker process, or on a cluster."""
