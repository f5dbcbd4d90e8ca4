"""Restore directories of photos. The window, the command line and Python programs all run a `Job`."""

import contextlib
import os
import queue
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, get_args, overload

from ...models.catalog.resolution import ModelReference
from ...models.errors import DownloadCancelled, ModelError
from ...models.loading import ensure_model_installed
from ..errors import CannotStart, StorageLost
from ..events import EventHandler, Summary
from ..executors.protocol import Executor, JobSpecification
from ..executors.registry import create_executor
from ..layout import get_journal_path
from ..presets import check_option_names, resolve_recipe, resolve_resources
from ..processing.recipe import Recipe, Resources
from ..processing.settings import Settings, resolve_settings
from ..processing.task import Task
from ..sources.cataloging import CatalogArgument, Cataloger
from ..sources.roots import Source, validate_sources
from ..sources.watcher import Watcher
from ..storage.access import open_for_writing, open_scratch_copy
from ..storage.commit import create_temporary_directory, reconcile_pending_commits
from ..storage.journal import Journal
from .collection import Collection
from .control import JobControl
from .coordinator import Coordinator
from .estimates import Plan, get_free_bytes
from .planner import PlanningOptions, TaskPlanner
from .staleness import UpgradePolicy
from .statistics import JobStatistics

type Paths = Iterable[Path | str] | Path | str
WATCH_RETRY_SECONDS = 2.0
_JOB_KEYWORDS = ("on_event", "workers", "upgrade", "catalogue", "checksums", "watch")


def ignore_event(event: object) -> None:
    pass


class Job:
    """`run` blocks, and calls `on_event` on its own thread. The other methods may be called from any thread.

    With `recipe=None` the job continues with the recipe that `output` remembers.
    """

    def __init__(
        self,
        sources: Paths,
        output: Path | str,
        recipe: Recipe | None = None,
        resources: Resources | None = None,
        *,
        on_event: EventHandler = ignore_event,
        workers: Executor | None = None,
        upgrade: UpgradePolicy = "auto",
        remember_recipe: bool = True,
        catalogue: CatalogArgument = None,
        checksums: bool = True,
        watch: bool = False,
    ) -> None:
        if upgrade not in get_args(UpgradePolicy):
            raise ValueError(f"upgrade should be one of {get_args(UpgradePolicy)}, not {upgrade!r}.")
        self.sources = [Path(sources)] if isinstance(sources, Path | str) else [Path(path) for path in sources]
        self.output, self._recipe = Path(os.path.realpath(output)), recipe
        self._executor, self._remember_recipe = workers, remember_recipe
        self._upgrade: UpgradePolicy = upgrade
        self._catalog, self._checks_checksums, self._is_watching = catalogue, checksums, watch
        self._control, self._has_run = JobControl(resources or Resources(), on_event), False

    @property
    def recipe(self) -> Recipe:
        return self._recipe or Collection(self.output).get_last_recipe() or Recipe()

    @property
    def resources(self) -> Resources:
        return self._control.resources

    def pause(self) -> None:
        """The photos in flight finish, and no more start."""
        self._control.is_paused = True
        self._control.inbox.put(None)

    def resume(self) -> None:
        self._control.is_paused = False
        self._control.inbox.put(None)

    def adjust(self, resources: Resources) -> None:
        """Change the pace, the memory limit or the batch size of a running job."""
        self._control.resources = resources
        self._control.inbox.put(None)

    def cancel(self) -> None:
        """Stop the current call of `run`, or the first if there has been none. A later call resumes the job."""
        self._control.cancel.set()
        self._control.inbox.put(None)

    def plan(self) -> Plan:
        """Return what `run` would do. Nothing is written or downloaded."""
        sources, to_do, left_out, notices, up_to_date_count = validate_sources(self.sources, self.output), [], {}, [], 0
        try:
            with open_scratch_copy(self.output) as journal:
                reconcile_pending_commits(journal)
                settings = resolve_settings(self._recipe or journal.get_last_recipe() or Recipe())
                planner = TaskPlanner(journal, self._create_options(journal, settings, threading.Event()))
                for batch in planner.plan_sources(sources):
                    to_do += [record.source for record in (*batch.queued, *batch.deferred)]
                    left_out |= {p.source: p.message for photos in batch.settled for p in photos if p.message}
                    notices += batch.notices
                    up_to_date_count += batch.up_to_date_count
        except StorageLost as error:
            raise CannotStart(str(error)) from error
        needed_bytes, seconds = planner.estimator.estimate_totals(self.resources.pace)
        space, reasons = (needed_bytes, get_free_bytes(self.output)), dict(planner.redo_reasons)
        return Plan(tuple(to_do), up_to_date_count, left_out, *space, seconds, reasons, tuple(notices))

    def run(self) -> Summary:
        """Raise `CannotStart` if the job cannot start. Every later failure is in the summary.

        A job that watches runs until it is cancelled, and waits for a disk that is full or disconnected.
        """
        control, last_error = self._control, ""
        if self._has_run:
            control.cancel.clear()
        self._has_run, control.statistics = True, JobStatistics()
        sources = validate_sources(self.sources, self.output)
        while not control.cancel.is_set():
            try:
                if not last_error or (
                    get_journal_path(self.output).is_file() and all(s.directory.is_dir() for s in sources)
                ):
                    return control.statistics.create_summary("finished" if self._execute(sources) else "cancelled")
            except DownloadCancelled:
                break
            except ModelError as error:
                raise CannotStart(str(error)) from error
            except StorageLost as error:
                if not self._is_watching:
                    message = f"{error} Then run the same job again, and it carries on."
                    return control.statistics.create_summary("stopped", message)
                control.statistics.drop_unfinished()
                if last_error != (last_error := str(error)):
                    control.emit_notice(f"{error} Watching resumes by itself when that is put right.")
            control.cancel.wait(WATCH_RETRY_SECONDS)
        return control.statistics.create_summary("cancelled")

    def _create_options(
        self, journal: Journal, settings: Settings, cancel: threading.Event, watcher: Watcher | None = None
    ) -> PlanningOptions:
        cataloger = Cataloger(journal, self._catalog, settings.recipe.name)
        last_recipe = journal.get_last_recipe()
        if (
            self._remember_recipe
            and last_recipe
            and last_recipe.name != settings.recipe.name
            and journal.has_status("done")
        ):
            cataloger.notices.append("The new name template applies to new photos. Existing results keep their names.")
        tracker = watcher and watcher.tracker
        return PlanningOptions(settings, self._upgrade, cataloger, cancel, self._checks_checksums, tracker)

    def _install_models(self, models: Iterable[ModelReference]) -> None:
        for model in models:
            offline = self.resources.offline
            ensure_model_installed(model, offline=offline, report=self._control.emit, cancel=self._control.cancel)

    def _execute(self, sources: list[Source]) -> bool:
        control, settings = self._control, resolve_settings(self.recipe)
        self._install_models(models := settings.list_models())
        installed_models = set(models)

        def install_task_models(task: Task) -> None:
            """A catalogue row or a correction may need a model that the recipe does not."""
            if task.corrections or task.settings is not settings:
                missing_models = set(task.settings.list_models(task.corrections.values())) - installed_models
                self._install_models(missing_models)
                installed_models.update(missing_models)

        control.inbox = queue.SimpleQueue()
        with contextlib.ExitStack() as stack:
            journal = stack.enter_context(open_for_writing(self.output))
            temporary_directory = stack.enter_context(create_temporary_directory(self.output))
            executor = None if control.resources.cluster else self._executor
            executor = executor or stack.enter_context(create_executor(control.resources))
            watcher = Watcher(sources, control.cancel) if self._is_watching else None
            options = self._create_options(journal, settings, control.cancel, watcher)
            directories, limits = tuple(source.directory for source in sources), (control.resources, control.is_paused)
            specification = JobSpecification(tuple(models), self.output, temporary_directory, directories, *limits)

            def remember_settings() -> None:
                with journal.transaction():
                    options.cataloger.remember_catalog()
                    if self._remember_recipe:
                        journal.set_notes("last_recipe", {settings.recipe.model_dump_json()})

            coordinator = Coordinator(
                journal,
                executor,
                specification,
                options,
                control,
                on_accepted=remember_settings,
                on_task=install_task_models,
            )
            groups = stack.enter_context(contextlib.closing(watcher.generate_sources())) if watcher else [sources]
            return coordinator.execute_job(groups)


@overload
def restore(sources: Paths, output: Path | str, *, dry_run: Literal[True], **options: Any) -> Plan: ...
@overload
def restore(sources: Paths, output: Path | str, *, dry_run: Literal[False] = False, **options: Any) -> Summary: ...
def restore(sources: Paths, output: Path | str, *, dry_run: bool = False, **options: Any) -> Summary | Plan:
    """Run a job. `options` are those of `albumen restore`. Any that is not given keeps its last value for `output`."""
    job_options = {name: options.pop(name) for name in _JOB_KEYWORDS if name in options}
    preset, recipe = options.pop("preset", None), options.pop("recipe", None)
    check_option_names(options)
    recipe = resolve_recipe(options, preset=preset, recipe=recipe, base=Collection(output).get_last_recipe())
    job = Job(sources, output, recipe, resolve_resources(options), **job_options)
    return job.plan() if dry_run else job.run()


def update_outdated_results(
    output: Path | str,
    *,
    workers: Executor | None = None,
    resources: Resources | None = None,
    on_event: EventHandler = ignore_event,
    cancel: threading.Event | None = None,
) -> list[Summary]:
    """Redo the results that lag their corrections, each with its own recipe. Missing sources are left out."""
    summaries = []
    for recipe, paths in Collection(output).find_outdated_sources().items():
        job = Job(
            paths, output, recipe, resources, on_event=on_event, workers=workers, upgrade="none", remember_recipe=False
        )
        job._control.cancel = cancel or job._control.cancel
        summaries.append(job.run())
    return summaries
