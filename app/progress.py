"""Progress bars on standard error."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich import progress
from rich.console import Console

from ..pipeline.events import Counts, Event, Finished, Notice, Progress
from .terminal import escape_control_characters, format_duration

LOG_INTERVAL_SECONDS = 10
"""Interval between progress lines when standard error is not a terminal."""


def _create_bar(*columns: progress.ProgressColumn) -> progress.Progress:
    console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
    columns = progress.BarColumn(), *columns
    disable = not console.is_terminal
    return progress.Progress(*columns, console=console, transient=True, refresh_per_second=4, disable=disable)


def _format_counts(counts: Counts) -> str:
    parts = [f"{counts.finished:,} of {counts.to_do:,}{'+' if counts.searching else ''}"]
    if counts.pages:
        parts.append(f"{counts.pages:,} pages")
    if counts.failed:
        parts.append(f"{counts.failed:,} failed")
    if counts.seconds_left and not counts.searching and counts.finished < counts.to_do:
        parts += [f"{counts.per_minute:,.0f} a minute", f"{format_duration(counts.seconds_left)} left"]
    return ", ".join(parts)


@contextlib.contextmanager
def show_progress() -> Iterator[Callable[[Event], None]]:
    """Yield a job's `on_event` callback."""
    last_message, last_counts, log_time = "", "", time.monotonic()
    with _create_bar(progress.TaskProgressColumn(), progress.TextColumn("{task.description}", markup=False)) as bar:
        task = bar.add_task("Looking for photos", total=None)

        def log_line(text: str) -> None:
            bar.console.print(escape_control_characters(text))

        def handle_event(event: Event) -> None:
            nonlocal last_message, last_counts, log_time
            match event:
                case Progress(message, done, total):
                    if message != last_message:
                        log_line(last_message := message)
                    bar.update(task, completed=done, total=total or None, description="")
                case Counts() if event.to_do:
                    text = _format_counts(event)
                    bar.update(task, completed=event.finished, total=event.to_do, description=text)
                    if bar.disable and text != last_counts and time.monotonic() - log_time > LOG_INTERVAL_SECONDS:
                        log_time = time.monotonic()
                        log_line(last_counts := text)
                case Finished([photo, *_]) if photo.status == "failed" or not photo.restored:
                    log_line(f"{photo.status.capitalize()}: {photo.source}: {photo.message}")
                case Notice(message):
                    log_line(message)

        yield handle_event


@contextlib.contextmanager
def show_count_progress() -> Iterator[Callable[[int, int], None]]:
    """Yield a `report(done, total)` callback."""
    with _create_bar(progress.MofNCompleteColumn(), progress.TimeRemainingColumn()) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
