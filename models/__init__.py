"""The model catalog, the weight store, the runtimes and the networks."""

import os

# Both libraries read these variables on import, and only this package imports them.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
