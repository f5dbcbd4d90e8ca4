"""Run a job and print the same JSON lines as `run_peer.py`: `python run_job.py SRC OUT '{"cutout": true}'`."""

import json
import sys
import time

from albumen.pipeline import Job
from albumen.pipeline.events import Activity, Finished, Started
from albumen.pipeline.presets import resolve_recipe, resolve_resources


class PublishedController:
    """The design published for RMBG-2.0: a PID on throughput alone, which sets the concurrency every five seconds."""

    def __init__(self, target_rate):
        self.target_rate, self.size, self.integral, self.error = target_rate, 2.0, 0.0, 0.0
        self.step_time, self.photo_count = time.time(), 0

    def update_size(self):
        if (seconds := time.time() - self.step_time) >= 5:
            error = self.target_rate - self.photo_count / seconds
            self.integral = min(max(self.integral + error, -2), 2)
            change = 0.75 * error + 0.04 * self.integral + 1.1 * (error - self.error)
            self.size, self.error = min(max(self.size + change, 2), 12), error
            self.step_time, self.photo_count = time.time(), 0
        return round(self.size)


def main(source, output_directory, options):
    controller = PublishedController(rate) if (rate := options.pop("published_target_rate", None)) else None

    def print_event(event):
        match event:
            case Started():
                line = {"loaded": "albumen"}
            case Finished(photos, latency):
                line = {"file": photos[0].source, "latency": latency, "status": photos[0].status}
            case Activity(decision=decision):
                line = {"pressure": decision.pressure}
            case _:
                return
        print(json.dumps(line | {"time": time.time()}))
        if controller:
            controller.photo_count += "file" in line
            if (size := controller.update_size()) != job.resources.batch_size:
                job.adjust(job.resources.model_copy(update={"batch_size": size}))

    recipe = resolve_recipe(options, preset=options.pop("preset", None))
    job = Job(source, output_directory, recipe, resolve_resources(options), on_event=print_event)
    if (summary := job.run()).outcome != "finished":
        sys.exit(summary.message)


if __name__ == "__main__":
    main(*sys.argv[1:3], json.loads(sys.argv[3]))
