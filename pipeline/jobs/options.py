"""The keywords of `Job` that belong to neither the recipe nor the resources, declared for flags and controls."""

from pathlib import Path
from typing import Literal

from ..stages.options import StageOptions, option


class JobOptions(StageOptions):
    catalogue: Path | None = option(
        None, "Catalogue", "A CSV or XLSX file of titles, dates and rights, by File. The output folder remembers it."
    )
    checksums: bool = option(
        True, "Check delivered checksums", "Check the scans against the checksum lists beside them. On by default."
    )
    watch: bool = option(False, "Keep watching for new scans", "Restore each scan as it arrives, until it is stopped.")
    upgrade: Literal["auto", "unreviewed", "all", "none"] = option(
        "auto", "Redo with a new model", "Which finished photos a newer model restores again."
    )
