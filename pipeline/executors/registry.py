"""Select the executor for a job."""

from collections.abc import Callable
from importlib.util import find_spec

from ...models.errors import describe_extra_installation
from ..errors import CannotStart
from ..processing.recipe import Resources
from .local.workers import Workers
from .protocol import Executor


def _create_cluster_executor() -> Executor:
    if not find_spec("distributed"):
        raise CannotStart(f"A cluster needs Dask: {describe_extra_installation('cluster')}.")
    from .cluster.executor import ClusterExecutor

    return ClusterExecutor()


EXECUTORS: tuple[tuple[Callable[[Resources], object], Callable[[], Executor]], ...] = (
    (lambda resources: resources.cluster, _create_cluster_executor),
    (lambda resources: True, Workers),
)
"""(predicate, factory) pairs. The first predicate that accepts the job's resources selects the executor."""


def create_executor(resources: Resources) -> Executor:
    return next(factory for is_selected, factory in EXECUTORS if is_selected(resources))()
