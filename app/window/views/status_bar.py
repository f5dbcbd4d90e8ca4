"""The window's footer: the queue's progress, and the buttons that start, pause and stop it."""

import time
from collections.abc import Callable

from PySide6.QtWidgets import QFrame

from ..session import Session
from ..text import format_byte_progress, format_duration, format_position, format_tooltip, tr, trn
from ..timers import ThrottleTimer
from ..widgets.controls import Button, CheckBox, ElidedLabel, ProgressBar
from ..widgets.layouts import create_column, create_row

MIN_RATE_SECONDS, MIN_RATE_PHOTO_COUNT = 10, 3
"""The rate is not shown before both are reached, because early samples are dominated by startup."""


class StatusBar(QFrame):
    def __init__(self, session: Session, start_batches: Callable[..., object]) -> None:
        super().__init__()
        self._session, runner = session, session.runner
        self.setProperty("role", "footer")
        self.headline_label, self.detail_label = ElidedLabel(role="bold"), ElidedLabel(role="small")
        self._progress_bar = ProgressBar(tr("Progress"))
        self._progress_bar.setMaximumWidth(300)
        self._quiet_box = CheckBox(
            tr("Quiet mode"), lambda on: session.update_resources(pace=session.preferences.quiet_pace if on else None)
        )
        self._start_button = Button(tr("Restore photos"), start_batches, "primary", "start")
        self._pause_button = Button(tr("Pause"), lambda: runner.set_paused(not runner.is_paused), "", "pause")
        self._stop_button = Button(tr("Stop"), runner.stop_queue, "", "stop")
        self._rescan_button = Button(
            tr("Look for new photos"), lambda: start_batches(session.queue.list_batches("done"))
        )
        buttons = self._pause_button, self._stop_button, self._rescan_button, self._start_button
        for button in buttons:
            button.setProperty("large", True)
        labels = create_column(None, self.headline_label, self.detail_label, None, spacing=0)
        self.setLayout(
            layout := create_row(labels, self._progress_bar, 8, self._quiet_box, 8, *buttons, margins=(18, 6, 14, 6))
        )
        layout.setStretch(0, 2)
        layout.setStretch(1, 1)
        update_timer = ThrottleTimer(self, 150, self._update_view)
        session.changed.connect(self._update_view)
        session.model_transfers.progressed.connect(self._update_start_button)
        runner.progressed.connect(update_timer.schedule_call)
        session.review.tiles_changed.connect(update_timer.schedule_call)

    def _update_start_button(self) -> None:
        self._start_button.setEnabled(not self._session.model_transfers.progress)

    def _update_view(self) -> None:
        session, runner = self._session, self._session.runner
        is_busy, startable_batches = bool(runner.active_batches), session.startable_batches
        for widget in (self._progress_bar, self._pause_button, self._stop_button):
            widget.setVisible(is_busy)
        self._pause_button.set_label(*(tr("Resume"), "start") if runner.is_paused else (tr("Pause"), "pause"))
        self._pause_button.setEnabled(not runner.is_stopping)
        self._start_button.setVisible(bool(startable_batches) and not is_busy)
        self._start_button.set_label(
            tr("Carry on") if session.queue.list_batches("stopped") else tr("Restore photos"), "start"
        )
        self._rescan_button.setVisible(bool(session.queue.list_batches("done")) and not (startable_batches or is_busy))
        self._quiet_box.setVisible(bool(startable_batches) or is_busy)
        self._quiet_box.setChecked(bool(pace := runner.resources.pace))
        tooltip = tr("Restore at most {:g} photos a minute, so that the computer stays free for other things.")
        self._quiet_box.setToolTip(format_tooltip(tooltip.format(pace or session.preferences.quiet_pace)))
        headline, detail = self._update_progress() if is_busy else self._get_idle_texts()
        if runner.is_updating:
            detail = tr("Saving your changes…")
        elif runner.pending_updates:
            detail += " · " + tr("Your changes are saved when this folder is finished")
        self.headline_label.setText(headline)
        self.detail_label.setText(detail)

    def _update_progress(self) -> tuple[str, str]:
        """Update the progress bar, and return the headline and the detail."""
        runner, batch = self._session.runner, self._session.runner.running_batch
        if (progress := runner.startup_progress) and not (runner.is_stopping or runner.is_paused):
            self._progress_bar.set_progress(progress.done, progress.total)
            return progress.message, format_byte_progress(progress)
        processed_count = sum(batch.processed_count for batch in runner.active_batches)
        total_count = sum(batch.total_count for batch in runner.active_batches)
        self._progress_bar.set_progress(processed_count, total_count)
        details = [format_position(processed_count, total_count)]
        if runner.is_stopping or runner.is_paused:
            return tr("Stopping…") if runner.is_stopping else tr("Paused"), details[0]
        if not batch:
            return tr("Starting…"), details[0]
        counts = batch.counts
        if batch.job_options.watch and counts.finished == counts.to_do:
            return tr("Watching “{}” for new scans").format(batch.name), details[0]
        is_rate_stable = (
            counts.finished >= MIN_RATE_PHOTO_COUNT and time.monotonic() - runner.start_time >= MIN_RATE_SECONDS
        )
        if is_rate_stable and counts.per_minute and counts.seconds_left is not None:
            details.append(trn("{n} photo a minute", "{n} photos a minute", max(1, round(counts.per_minute))))
            if not counts.searching:
                queued_count = sum(batch.total_count for batch in runner.active_batches if batch.state == "queued")
                details.append(
                    tr("about {} left").format(
                        format_duration(counts.seconds_left + 60 * queued_count / counts.per_minute)
                    )
                )
        return tr("Restoring “{}”").format(batch.name), " · ".join(details)

    def _get_idle_texts(self) -> tuple[str, str]:
        startable_batches, batch = self._session.startable_batches, self._session.selected_batch
        if batch and batch.state == "blocked":
            return tr("“{}” could not be finished").format(batch.name), batch.message
        if not startable_batches:
            headline = tr("Opened for review") if batch and batch.state == "review" else tr("All done")
            return headline, tr("Open a photo to compare it with the original, or to correct it.")
        if any(batch.file_count is None for batch in startable_batches):
            return tr("Looking for photos…"), tr("You can start right away.")
        remaining_count = sum(batch.total_count - batch.processed_count for batch in startable_batches)
        detail = tr("Open any photo for a preview. Your originals are never changed.")
        if not remaining_count:
            return tr("No new photos to restore"), detail
        return trn("{n} photo to restore", "{n} photos to restore", remaining_count), detail
