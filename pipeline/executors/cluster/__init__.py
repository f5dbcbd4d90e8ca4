"""An executor on Dask's distributed scheduler. Each Dask worker hosts one local executor."""
