"""`.albumen/activity.csv`: the sensor samples and throttle decisions of the last run."""

import contextlib
import csv
import dataclasses
from pathlib import Path

from ..events import Activity
from ..layout import get_state_directory

ROWS_PER_WRITE = 20


class ActivityLog:
    def __init__(self, output_directory: Path) -> None:
        self._path, self._start_time = get_state_directory(output_directory) / "activity.csv", None
        self._rows: list[dict[str, object]] = []
        self._mode = "w"

    def add_activity(self, activity: Activity) -> None:
        self._start_time = self._start_time or activity.sample.time
        decision = dataclasses.asdict(activity.decision)
        terms = decision.pop("terms")
        elapsed_seconds = activity.sample.time - self._start_time
        row = {**dataclasses.asdict(activity.sample), "time": elapsed_seconds, "running": activity.running}
        self._rows.append({k: round(v, 3) if isinstance(v, float) else v for k, v in (row | decision | terms).items()})
        if len(self._rows) >= ROWS_PER_WRITE:
            self.flush()

    def flush(self) -> None:
        rows, self._rows = self._rows, []
        if rows:
            # A full disk is reported by the commits.
            with contextlib.suppress(OSError), self._path.open(self._mode, newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, list(rows[0]))
                if self._mode == "w":
                    writer.writeheader()
                writer.writerows(rows)
                self._mode = "a"
