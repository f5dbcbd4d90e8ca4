"""The default executor: a supervised worker process whose threads share one copy of each model."""
