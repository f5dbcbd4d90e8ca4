"""Static IIIF: Presentation 3 manifests over level 0 image services of Image API 3."""

import hashlib
import itertools
import json
import re
from dataclasses import dataclass
from typing import Any

from ..metadata.dates import format_date
from ..metadata.description import Description
from ..photo import Photo
from .context import ExportContext
from .destination import DirectoryDestination, WriteFile
from .directory import JPEG_BYTES_PER_PIXEL, count_copy_pixels
from .selection import Selection, format_photo_name, get_directory_name, get_sort_key

TILE_SIDE = 512
PRESENTATION_CONTEXT = "http://iiif.io/api/presentation/3/context.json"
COLOR_STATEMENT = "The colours are a computer's estimate, not a record."
_RIGHTS_URL_PATTERN = re.compile(r"https?://((?:creativecommons|rightsstatements)\.org/\S+)")


@dataclass(frozen=True)
class _Canvas:
    photo: Photo
    directory: str
    """Of its image service, relative to the destination."""
    size: tuple[int, int]
    description: Description
    is_colorized: bool


def estimate_files(selection: Selection) -> tuple[int, int]:
    """The tiles of all levels hold 4/3 of the pixels, and the full image is written too."""
    pixel_count = sum(count_copy_pixels(photo, selection.options.size) for photo in selection.photos)
    tile_count = round(pixel_count * 5 / 3 / TILE_SIDE**2)
    return tile_count + 3 * len(selection.photos) + 2, round(pixel_count * 7 / 3 * JPEG_BYTES_PER_PIXEL)


def _list_levels(size: tuple[int, int]) -> list[tuple[int, tuple[int, int]]]:
    """Return each scale factor with the image's size at it, down to a size that fits one tile."""
    levels = [(1, size)]
    while max(levels[-1][1]) > TILE_SIDE:
        scale = 2 * levels[-1][0]
        levels.append((scale, (-(-size[0] // scale), -(-size[1] // scale))))
    return levels


def _create_slug(name: str) -> str:
    """Return a name that needs no escaping in a URL. Web servers disagree about escaped slashes."""
    readable = re.sub("[^A-Za-z0-9_]+", "-", name).strip("-")[-60:]
    return f"{readable}-{hashlib.sha256(name.encode()).hexdigest()[:10]}".lstrip("-")


def _encode_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def _create_label(*texts: str) -> dict[str, list[str]]:
    # Viewers take a value that starts with `<` and ends with `>` for HTML.
    return {"none": [f"\u200b{text}" if text.lstrip().startswith("<") else text for text in texts]}


def write_export(context: ExportContext, destination: DirectoryDestination) -> None:
    photos, base_url = sorted(context.selection.photos, key=get_sort_key), context.options.base_url
    canvases = list(filter(None, context.map_photos(lambda photo: _export_image(context, destination, photo), photos)))
    context.result.exported, references = len(canvases), []
    for name, group in itertools.groupby(canvases, lambda canvas: get_directory_name(canvas.photo)):
        path = f"{_create_slug(name)}/manifest.json" if name else "manifest.json"
        reference = {"id": f"{base_url}/{path}", "type": "Manifest", "label": _create_label(name or context.title)}
        items = [_describe_canvas(canvas, base_url) for canvas in group]
        references.append(reference | {"thumbnail": items[0]["thumbnail"]})
        destination.write_file(path, _encode_json({"@context": PRESENTATION_CONTEXT, **references[-1], "items": items}))
    collection = {"id": f"{base_url}/collection.json", "type": "Collection", "label": _create_label(context.title)}
    destination.write_file(
        "collection.json", _encode_json({"@context": PRESENTATION_CONTEXT, **collection, "items": references})
    )


def _export_image(context: ExportContext, destination: DirectoryDestination, photo: Photo) -> _Canvas | None:
    file = context.selection.list_files(photo)[0]
    directory = f"images/{_create_slug(file.path.rpartition('.')[0])}"

    def build_tiles(write_file: WriteFile, sha256: str) -> dict[str, Any]:
        from ..imaging.image import DecodedImage
        from ..writers.access_copies import resize_to_srgb
        from .copies import encode_image, load_shared_image

        with load_shared_image(photo, file, sha256, context.options) as (image, lineage):
            full = encode_image(image, file.path, lineage)
            write_file(f"{directory}/full/max/0/default.jpg", full.data)
            for scale, (width, height) in _list_levels(full.size):
                image = resize_to_srgb(image, (width, height)) if scale > 1 else image
                for top, left in itertools.product(range(0, height, TILE_SIDE), range(0, width, TILE_SIDE)):
                    context.check_cancelled()
                    pixels = image.pixels[top : top + TILE_SIDE, left : left + TILE_SIDE].copy()
                    tile = encode_image(DecodedImage(pixels, None, image.profile), file.path, lineage)
                    x, y, side = left * scale, top * scale, TILE_SIDE * scale
                    regions = [f"{x},{y},{min(side, full.size[0] - x)},{min(side, full.size[1] - y)}"]
                    if max(width, height) <= TILE_SIDE:
                        regions.append("full")  # Viewers differ in which of the two they request.
                    for region in regions:
                        write_file(f"{directory}/{region}/{tile.size[0]},{tile.size[1]}/0/default.jpg", tile.data)
        return {
            "size": full.size,
            "description": full.description.model_dump(mode="json"),
            "is_colorized": full.is_colorized,
        }

    if not (entry := context.export_file(destination, photo, file, build_tiles)):
        return None
    width, height = entry.values["size"]
    description = Description.model_validate(entry.values["description"])
    canvas = _Canvas(photo, directory, (width, height), description, entry.values["is_colorized"])
    information = _encode_json(_describe_service(canvas, context.options.base_url))
    if not destination.reuse_entry(key := context.compute_key(information)):
        destination.write_file(f"{directory}/info.json", information, key)
    return canvas


def _describe_service(canvas: _Canvas, base_url: str) -> dict[str, Any]:
    levels = _list_levels(canvas.size)
    return {
        "@context": "http://iiif.io/api/image/3/context.json",
        "id": f"{base_url}/{canvas.directory}",
        "type": "ImageService3",
        "protocol": "http://iiif.io/api/image",
        "profile": "level0",
        "width": canvas.size[0],
        "height": canvas.size[1],
        "sizes": [{"width": levels[-1][1][0], "height": levels[-1][1][1]}],
        "tiles": [{"width": TILE_SIDE, "height": TILE_SIDE, "scaleFactors": [scale for scale, _ in levels]}],
    }


def _describe_canvas(canvas: _Canvas, base_url: str) -> dict[str, Any]:
    service_id, description = f"{base_url}/{canvas.directory}", canvas.description
    canvas_id, thumbnail_size = f"{service_id}/canvas", _list_levels(canvas.size)[-1][1]

    def describe_image(size_parameter: str, size: tuple[int, int]) -> dict[str, Any]:
        image_id = f"{service_id}/full/{size_parameter}/0/default.jpg"
        return {"id": image_id, "type": "Image", "format": "image/jpeg", "width": size[0], "height": size[1]}

    body = describe_image("max", canvas.size) | {
        "service": [{"id": service_id, "type": "ImageService3", "profile": "level0"}]
    }
    annotation = {
        "id": f"{canvas_id}/image",
        "type": "Annotation",
        "motivation": "painting",
        "body": body,
        "target": canvas_id,
    }
    fields = {
        "Date": [description.date and format_date(description.date)],
        "Creator": [description.creator],
        "Identifier": [description.identifier],
        "Keywords": description.keywords,
        "Place": [description.place],
        "People": description.people,
        "Colour": [COLOR_STATEMENT if canvas.is_colorized else None],
    }
    rights_url = _RIGHTS_URL_PATTERN.fullmatch(description.rights or "")
    optional = {
        "summary": description.caption and _create_label(description.caption),
        "metadata": [_create_field(label, *values) for label, values in fields.items() if values and all(values)],
        "requiredStatement": description.rights and _create_field("Rights", description.rights),
        "rights": rights_url and f"http://{rights_url[1]}",
    }
    return {
        "id": canvas_id,
        "type": "Canvas",
        "label": _create_label(description.title or format_photo_name(canvas.photo)),
        "width": canvas.size[0],
        "height": canvas.size[1],
        **{name: value for name, value in optional.items() if value},
        "thumbnail": [describe_image("{},{}".format(*thumbnail_size), thumbnail_size)],
        "items": [{"id": f"{canvas_id}/page", "type": "AnnotationPage", "items": [annotation]}],
    }


def _create_field(label: str, *values: str) -> dict[str, Any]:
    return {"label": {"en": [label]}, "value": _create_label(*values)}
