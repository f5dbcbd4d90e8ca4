"""The final output of `albumen restore`."""

import dataclasses
from pathlib import Path

from ..pipeline.events import Summary
from ..pipeline.jobs.estimates import Plan
from ..pipeline.layout import MANIFEST_NAME
from .terminal import format_count, format_duration, format_size, print_json, print_line

MAX_LISTED_SOURCES = 20
_BOTTLENECKS = {
    "reading": "reading the sources",
    "decoding": "decoding the sources",
    "model": "the model",
    "processing": "work on the full-size pixels",
    "encoding": "encoding the results",
    "saving": "writing to the output's disk",
}


def print_plan(plan: Plan, as_json: bool) -> None:
    if as_json:
        print_json(dataclasses.asdict(plan) | {"fits": plan.fits})
        return
    for source in plan.to_do[:MAX_LISTED_SOURCES]:
        print_line(f"Would restore {source}")
    if len(plan.to_do) > MAX_LISTED_SOURCES:
        print_line(f"... and {len(plan.to_do) - MAX_LISTED_SOURCES:,} more (--json lists them all)")
    for source, reason in plan.left_out.items():
        print_line(f"Would leave {source}: {reason}")
    for notice in plan.notices:
        print_line(notice)
    for reason, count in plan.redo_reasons.items():
        print_line(f"Would redo {format_count(count, 'finished photo')}: {reason}")
    print_line(f"{format_count(len(plan.to_do), 'photo')} to do, {plan.up_to_date:,} up to date.")
    warning = "" if plan.fits else " It will not fit."
    print_line(f"Space: about {format_size(plan.bytes_needed)} of the {format_size(plan.bytes_free)} free.{warning}")
    print_line(f"Time: roughly {format_duration(plan.seconds)} on this computer's processor.")


def print_summary(summary: Summary, output: Path, as_json: bool) -> None:
    counts = summary.counts
    remaining_count = counts.to_do - counts.finished
    if as_json:
        failures = [{"source": photo.source, "message": photo.message} for photo in summary.failures]
        fields = dataclasses.asdict(dataclasses.replace(summary, failures=()))
        totals = {name: getattr(counts, name) for name in ("done", "failed", "skipped", "up_to_date")}
        del fields["counts"]
        print_json({**totals, "left": remaining_count, **fields, "failures": failures, "output": output})
        return
    if summary.outcome != "finished":
        message = summary.message or "The same command carries on."
        print_line(f"Stopped with {format_count(remaining_count, 'photo')} to go. {message}", error=True)
    device = f" on {summary.device}" if summary.device else ""
    totals = {
        "already up to date": counts.up_to_date,
        "failed": counts.failed,
        "skipped": counts.skipped,
        "flagged for a look": summary.flagged,
    }
    details = "".join(f", {count:,} {label}" for label, count in totals.items() if count)
    print_line(f"Restored {format_count(counts.done, 'photo')} in {format_duration(summary.seconds)}{device}{details}.")
    if summary.latency:
        print_line()
        print_line(f"{'Seconds':<12}{'in all':>9}{'median':>9}{'95th %':>9}")
        for step, timing in {**summary.steps, "latency": summary.latency}.items():
            print_line(f"{step:<12}{timing.total:>9.1f}{timing.median:>9.2f}{timing.slowest_twentieth:>9.2f}")
        print_line(f"The bottleneck was {_BOTTLENECKS[summary.bottleneck]}.")
        print_line()
    if summary.manifest_written:
        print_line(f"The results are in {output}, and listed in its {MANIFEST_NAME}.")
