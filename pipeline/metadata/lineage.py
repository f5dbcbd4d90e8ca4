"""Record in a result's XMP its source and the processing steps, and read them back."""

# pyright: reportAttributeAccessIssue=false

import os
import re
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from urllib.parse import quote, unquote

import exiv2

from . import exiv

SOFTWARE_AGENT = f"Albumen {version('albumen')}"
HISTORY_KEY = "Xmp.xmpMM.History"
LABEL_KEY = re.compile(r"Xmp\.(iptcExt\.(DigitalSourceType|AISystemUsed)|albumen\.)")
_SOURCE_TYPE_KEY, _MODELS_KEY = "Xmp.iptcExt.DigitalSourceType", "Xmp.iptcExt.AISystemUsed"
_SOURCE_TYPE_PREFIX = "http://cv.iptc.org/newscodes/digitalsourcetype/"
_COMPOSITE_SOURCE_TYPE = _SOURCE_TYPE_PREFIX + "compositeWithTrainedAlgorithmicMedia"
_COLOR_ESTIMATED_KEY, _FILLED_SHARE_KEY = "Xmp.albumen.ColorEstimated", "Xmp.albumen.FilledShare"
_SOURCE_NAME_KEY = "Xmp.xmpMM.DerivedFrom/stRef:filePath"
_RECOVERY_KEYS = {"part": "Part", "role": "Role", "cache_key": "CacheKey", "recipe": "Recipe"}


@dataclass(frozen=True)
class Lineage:
    source_name: str
    """Relative to the source tree."""
    source_sha256: str
    steps: tuple[str, ...] = ()
    models: tuple[str, ...] = ()
    color_estimated: bool = False
    conversion: str = ""
    """Set for a copy of a result, whose history already has `steps` and gains only this event."""
    part: str = ""
    """With `role`, `cache_key` and `recipe` (JSON), what it takes to rebuild a journal. Copies omit them."""
    role: str = ""
    cache_key: str = ""
    recipe: str = ""
    filled_share: float = 0
    """The fraction of the pixels that were inpainted."""


def is_color_estimated(container: exiv.Container) -> bool:
    """Inpainting gets the same source type, and then says that the color is not estimated."""
    is_composite = exiv.get_text(container, _SOURCE_TYPE_KEY) == _COMPOSITE_SOURCE_TYPE
    return is_composite and exiv.get_text(container, _COLOR_ESTIMATED_KEY) != "False"


def _read_history(container: exiv.Container) -> dict[int, dict[str, str]]:
    events: dict[int, dict[str, str]] = {}
    for datum in container.xmpData():
        if match := re.match(r"Xmp\.xmpMM\.History\[(\d+)\](?:/stEvt:)?(.*)", datum.key()):
            events.setdefault(int(match[1]), {})[match[2]] = datum.toString()
    return events


def list_own_history_indexes(container: exiv.Container) -> list[int]:
    events = _read_history(container).items()
    return [index for index, event in events if event.get("softwareAgent", "").startswith("Albumen ")]


def _read_models(container: exiv.Container) -> tuple[str, ...]:
    match = re.fullmatch(r"Albumen \S+ \((.+)\)", exiv.get_text(container, _MODELS_KEY))
    return tuple(match[1].split(", ")) if match else ()


def _read_filled_share(container: exiv.Container) -> float:
    return round(exiv.get_number(container, _FILLED_SHARE_KEY) or 0, 7)  # Exiv2 parses it as float32.


def read_lineage(container: exiv.Container) -> Lineage | None:
    if not (source_sha256 := exiv.get_text(container, "Xmp.albumen.SourceSHA256")):
        return None
    history = _read_history(container)
    events = [history[index] for index in list_own_history_indexes(container)]
    # The history of a result that was restored again also has the earlier run's events.
    events = [event for event in events if event.get("instanceID") == events[-1].get("instanceID")]
    escaped_name = exiv.get_text(container, "Xmp.albumen.SourceName")
    return Lineage(
        unquote(escaped_name, errors="surrogateescape") or exiv.get_text(container, _SOURCE_NAME_KEY),
        source_sha256,
        tuple(event.get("parameters", "") for event in events if event.get("action") == "edited"),
        _read_models(container),
        is_color_estimated(container),
        next((event.get("parameters", "") for event in events if event.get("action") == "converted"), ""),
        filled_share=_read_filled_share(container),
        **{field: exiv.get_text(container, f"Xmp.albumen.{name}") for field, name in _RECOVERY_KEYS.items()},
    )


def write_lineage(container: exiv.Container, lineage: Lineage, variant: str) -> None:
    """Replace the source's lineage and IDs. `variant` distinguishes the IDs of files that share one `lineage`."""
    source_id = exiv.get_text(container, "Xmp.xmpMM.DocumentID")
    document_id = uuid.uuid5(uuid.NAMESPACE_URL, ascii((SOFTWARE_AGENT, lineage, variant)))
    source_type = exiv.get_text(container, _SOURCE_TYPE_KEY)
    color_estimated = lineage.color_estimated or is_color_estimated(container)
    filled_share = max(lineage.filled_share, _read_filled_share(container))
    if color_estimated or filled_share:
        source_type = _COMPOSITE_SOURCE_TYPE
    elif lineage.steps and "rainedAlgorithmicMedia" not in source_type:
        source_type = _SOURCE_TYPE_PREFIX + "algorithmicallyEnhanced"
    models = ", ".join(dict.fromkeys((*_read_models(container), *lineage.models)))
    printable_name = re.sub(r"[\0-\x1f\x7f]", " ", exiv.decode_text(lineage.source_name)).strip()
    properties = {
        _SOURCE_TYPE_KEY: source_type,
        _MODELS_KEY: models and f"{SOFTWARE_AGENT} ({models})",
        _SOURCE_NAME_KEY: printable_name,
        "Xmp.xmpMM.DerivedFrom/stRef:documentID": source_id,
        "Xmp.xmpMM.OriginalDocumentID": exiv.get_text(container, "Xmp.xmpMM.OriginalDocumentID") or source_id,
        "Xmp.xmpMM.DocumentID": f"xmp.did:{document_id}",
        "Xmp.xmpMM.InstanceID": f"xmp.iid:{document_id}",
        "Xmp.albumen.SourceSHA256": lineage.source_sha256,
    }
    if filled_share:
        properties |= {_FILLED_SHARE_KEY: f"{filled_share:g}", _COLOR_ESTIMATED_KEY: str(color_estimated)}
    if printable_name != lineage.source_name:
        properties["Xmp.albumen.SourceName"] = quote(lineage.source_name, errors="surrogateescape")
    if not lineage.conversion:
        properties |= {f"Xmp.albumen.{name}": getattr(lineage, field) for field, name in _RECOVERY_KEYS.items()}
    exiv.erase_keys(container, re.compile(r"Xmp\.(albumen\.|xmpMM\.DerivedFrom)").match)
    for key, text in properties.items():
        if text:
            exiv.set_xmp(container.xmpData(), key, text)
    _append_history(container, lineage, f"xmp.iid:{document_id}")


def _append_history(container: exiv.Container, lineage: Lineage, instance_id: str) -> None:
    xmp, event_count = container.xmpData(), max(_read_history(container), default=0)
    if not event_count:
        if HISTORY_KEY in xmp:
            del xmp[HISTORY_KEY]
        xmp[HISTORY_KEY] = exiv2.XmpTextValue("type=Seq")
    events = [("edited", step) for step in lineage.steps] or [("derived", "copied with no change to the picture")]
    if lineage.conversion:
        events = [("converted", lineage.conversion)]
    shared_fields = {"softwareAgent": SOFTWARE_AGENT, "instanceID": instance_id}
    # The clock is never read, so that results are reproducible.
    if re.fullmatch(r"[0-9]{1,11}", epoch := os.environ.get("SOURCE_DATE_EPOCH", "")):
        shared_fields["when"] = datetime.fromtimestamp(int(epoch), UTC).isoformat()
    for index, (action, parameters) in enumerate(events, event_count + 1):
        for name, text in {"action": action, "parameters": parameters, **shared_fields}.items():
            exiv.set_xmp(xmp, f"{HISTORY_KEY}[{index}]/stEvt:{name}", text)
