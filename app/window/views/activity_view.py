"""The page that charts a job's throughput, memory and throttle, and names its bottleneck."""

from collections.abc import Sequence

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QGridLayout, QWidget

from ....pipeline.events import Activity, Summary, WorkerStatus
from ....pipeline.jobs.statistics import STEPS
from ..session import Session
from ..text import format_duration, format_photo_count, format_size, tr
from ..timers import ThrottleTimer
from ..widgets.controls import Label, ProgressBar
from ..widgets.layouts import create_column, create_frame, create_row, create_scroll_area
from ..widgets.plot import Plot

MAX_POINT_COUNT = 150
_STEP_TEXTS = {
    "reading": (tr("Reading"), tr("A faster disk or network for the originals would help.")),
    "decoding": (tr("Decoding"), tr("The files are large or tightly packed. More cores would help.")),
    "model": (tr("Model"), tr("A graphics card, or a lighter model, would help.")),
    "processing": (tr("Processing"), tr("More cores, or fewer ticks, would help.")),
    "encoding": (tr("Encoding"), tr("JPEG is the quickest format to write.")),
    "saving": (tr("Saving"), tr("A faster disk for the results would help.")),
}
"""Each step's label, and the advice that is shown if it is the bottleneck."""
_PID_TERMS = "output", "error", "proportional", "integral", "derivative"


class ActivityView(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        term_colors = {tr("Output"): "link", tr("Error"): "error", "P": "warning", "I": "focus", "D": "disabled"}
        self.plots = {
            "speed": Plot(tr("Speed"), {tr("Photos a minute"): "link"}),
            "memory": Plot(tr("Memory"), {tr("In use, GB"): "link", tr("Limit"): "warning"}),
            "batch": Plot(tr("Batch size"), {tr("Batch size"): "link", tr("Photos in flight"): "focus"}),
            "controller": Plot(tr("Throttle"), term_colors),
        }
        plot_grid = QGridLayout()
        plot_grid.setSpacing(12)
        for index, plot in enumerate(self.plots.values()):
            plot_grid.addWidget(plot, *divmod(index, 2))
        self.bottleneck_label, self._totals_label = Label(wrap=True), Label(role="small", wrap=True)
        self._step_rows = {step: (ProgressBar(_STEP_TEXTS[step][0]), Label(role="small")) for step in STEPS}
        rows = (
            create_column(create_row(Label(bar.accessibleName()), None, label), bar, spacing=3)
            for bar, label in self._step_rows.values()
        )
        table_heading = create_row(None, Label(tr("Median · 95th percentile"), "small"))
        self._step_table = create_frame(create_column(table_heading, *rows, self._totals_label, spacing=10))
        summary_items = Label(tr("Where the time went"), "bold"), self.bottleneck_label, self._step_table, None
        summary = create_frame(create_column(*summary_items, spacing=10, margins=(16, 12, 16, 12)), "card")
        summary.setFixedWidth(300)
        self.workers_label = Label(wrap=True, selectable=True)
        self._workers_card = create_frame(
            create_column(Label(tr("Computers"), "bold"), self.workers_label, margins=(16, 12, 16, 12)), "card"
        )
        body = create_row(plot_grid, summary, spacing=12, stretch=plot_grid)
        introduction = Label(
            tr("Albumen watches the computer, and takes on as many photos at once as it has room for."),
            "secondary",
            wrap=True,
        )
        items = Label(tr("Activity"), "heading"), introduction, self._workers_card, body
        self.setLayout(create_column(create_scroll_area(create_column(*items, margins=(24, 16, 24, 18), stretch=body))))
        update_timer = ThrottleTimer(self, 500, self._update_view)
        session.runner.progressed.connect(update_timer.schedule_call)
        session.changed.connect(update_timer.schedule_call)

    def showEvent(self, event: QShowEvent) -> None:
        self._update_view()

    def _update_view(self) -> None:
        if self.isVisible():
            batch, runner = self._session.selected_batch, self._session.runner
            self._update_summary(batch.summary if batch else None)
            self._update_workers(runner.cluster_workers)
            if events := list(runner.activity_samples):
                self._update_plots(events[:: -1 - len(events) // MAX_POINT_COUNT][::-1])

    def _update_workers(self, workers: Sequence[WorkerStatus]) -> None:
        line = tr("{name} ({device}): {rate:,.0f} photos a minute · {count:,} done · {memory}")
        self._workers_card.setVisible(bool(workers))
        self.workers_label.setText(
            "\n".join(
                line.format(
                    name=w.name,
                    device=w.device,
                    rate=w.photos_per_minute,
                    count=w.completed_count,
                    memory=format_size(w.resident_bytes),
                )
                for w in workers
            )
        )

    def _update_plots(self, events: Sequence[Activity]) -> None:
        samples, decisions = [event.sample for event in events], [event.decision for event in events]
        range_text = tr("last {}").format(format_duration(samples[-1].time - samples[0].time))
        rates = [sample.photos_per_minute for sample in samples]
        memory = [sample.resident_bytes / 1e9 for sample in samples], [d.memory_limit / 1e9 for d in decisions]
        batch_sizes = [decision.batch_size for decision in decisions], [event.running for event in events]
        terms = [[getattr(decision.terms, name) for decision in decisions] for name in _PID_TERMS]
        pressure = tr("{cause} at {pressure:.0%} of its limit").format(
            cause=tr(decisions[-1].cause), pressure=decisions[-1].pressure
        )
        self.plots["speed"].set_data([rates], f"{rates[-1]:.0f}", range_text)
        self.plots["memory"].set_data(memory, format_size(samples[-1].resident_bytes), range_text)
        self.plots["batch"].set_data(batch_sizes, str(decisions[-1].batch_size), range_text)
        self.plots["controller"].set_data(terms, pressure, range_text)

    def _update_summary(self, summary: Summary | None) -> None:
        self._step_table.setVisible(bool(summary and summary.bottleneck))
        if not (summary and summary.bottleneck):
            self.bottleneck_label.setText(tr("This is filled in when a folder has been restored."))
            return
        step_name, advice = _STEP_TEXTS[summary.bottleneck]
        self.bottleneck_label.setText(f"{tr('The slowest step: {}.').format(step_name)} {advice}")
        for step, (bar, label) in self._step_rows.items():
            timing = summary.steps[step]
            bar.set_progress(timing.total, sum(timing.total for timing in summary.steps.values()) or 1)
            label.setText(f"{1000 * timing.median:,.0f} · {1000 * timing.slowest_twentieth:,.0f} ms")
        self._totals_label.setText(
            tr("{photos} in {time}, on {device}. At most {memory} of memory.").format(
                photos=format_photo_count(summary.counts.done),
                time=format_duration(summary.seconds),
                device=tr("the processor") if summary.device == "cpu" else summary.device,
                memory=format_size(summary.peak_memory),
            )
        )
