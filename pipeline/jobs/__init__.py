"""Plan a job, drive an executor, and commit its results."""
