"""Convert a ComfyUI workflow to a recipe's options. Anything that cannot be honored is a `ValueError` that names it."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any, NamedTuple

from PIL import ImageColor

_COLORIZERS = {
    "ddcolor_modelscope": "ddcolor",
    "ddcolor_artistic": "ddcolor-artistic",
    "ddcolor_paper_tiny": "ddcolor-tiny",
}
_MATTES = {"rmbg-2.0": "rmbg-2.0", "birefnet-general": "birefnet", "birefnet_lite": "birefnet-lite"}
_NODE_COLORS = {"green": "#00ff00"}
"""The color names to which the RMBG nodes give another value than CSS does."""
_OUTPUT_TYPES = {"saveimage", "previewimage"}
_PASSIVE_TYPES = {"loadimage", "reroute", "note", "markdownnote", *_OUTPUT_TYPES}
_DDCOLOR_WIDGETS = {
    "ddcolor_colorize": ("model_input_size", "checkpoint"),
    "ddcolor-ddcolorize": ("model_size", "color_factor"),
}
"""In the order in which a saved workflow lists their values."""
_MUTED, _BYPASSED = 2, 4
_SIZE_STEP, _MIN_SIZE, _MAX_SIZE = 32, 128, 1536


class _Link(NamedTuple):
    origin_id: str
    is_mask: bool
    """Slot 0 of every supported node is its image. The other slots are masks."""


@dataclass(frozen=True)
class _Node:
    id: str
    type: str
    values: dict[str, Any]
    widgets: list[Any]
    links: list[_Link]
    is_active: bool

    def __str__(self) -> str:
        return f"{self.type[:60]} (node {self.id[:20]})"

    @property
    def is_colorizer(self) -> bool:
        return self.type.lower() in _DDCOLOR_WIDGETS

    @property
    def is_matte(self) -> bool:
        """Several packs have such a node. Those for RMBG-1.4 run another model, which must not be substituted."""
        return "rmbg" in self.type.lower() and not re.search(r"1[._-]?4", self.type)


def is_workflow(document: dict[str, Any]) -> bool:
    has_api_node = any(isinstance(value, dict) and "class_type" in value for value in document.values())
    return "nodes" in document or "prompt" in document or has_api_node


def convert_workflow(document: dict[str, Any]) -> dict[str, Any]:
    try:
        nodes = _parse_nodes(document)
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        raise ValueError("it is not a ComfyUI workflow in any known form: each node needs a type") from error
    unsupported = [
        node
        for node in nodes
        if node.is_active and not (node.is_colorizer or node.is_matte or node.type.lower() in _PASSIVE_TYPES)
    ]
    if unsupported:
        raise ValueError(
            f"these ComfyUI nodes are not supported: {', '.join(map(str, unsupported[:5]))}. "
            "A workflow may hold LoadImage, a DDColor node, an RMBG node and SaveImage"
        )
    executed = [node for node in _list_executed_nodes(nodes) if node.is_active]
    colorizers, mattes = [node for node in executed if node.is_colorizer], [node for node in executed if node.is_matte]
    if not colorizers and not mattes:
        raise ValueError("no DDColor or RMBG node leads to a saved image")
    for kind, matches in (("DDColor", colorizers), ("RMBG", mattes)):
        if len(matches) > 1:
            raise ValueError(f"it has more than one {kind} node (nodes {', '.join(node.id for node in matches)})")
    options = _convert_colorizer(colorizers[0]) if colorizers else {"colorize": False}
    return options | (_convert_matte(mattes[0]) if mattes else {})


def _parse_nodes(document: dict[str, Any]) -> list[_Node]:
    if "nodes" not in document:
        prompt = document.get("prompt", document)
        return [
            _parse_node(key, node["class_type"], node, []) for key, node in prompt.items() if isinstance(node, dict)
        ]
    links_by_target = defaultdict(list)
    for link in filter(None, document.get("links") or []):
        # Older workflows list a link as [id, origin, slot, target, slot, type].
        origin, slot, target = (
            (link["origin_id"], link.get("origin_slot"), link["target_id"]) if isinstance(link, dict) else link[1:4]
        )
        links_by_target[str(target)].append(_Link(str(origin), bool(slot)))
    nodes = {str(node.get("id", number)): node for number, node in enumerate(document["nodes"], 1)}
    if len(nodes) < len(document["nodes"]):
        raise ValueError("two of its nodes have the same id")
    return [_parse_node(key, node["type"], node, links_by_target[key]) for key, node in nodes.items()]


def _parse_node(node_id: str, node_type: str, node: dict[str, Any], links: list[_Link]) -> _Node:
    inputs, widgets, mode = node.get("inputs"), node.get("widgets_values") or [], node.get("mode")
    values = dict(inputs) if isinstance(inputs, dict) else {}
    for value in values.values():
        if isinstance(value, list) and value:
            links.append(_Link(str(value[0]), any(value[1:2])))
        elif isinstance(value, str) and value.startswith("#") and "." in value:
            origin, _, slot = value[1:].rpartition(".")
            links.append(_Link(origin, "mask" in slot.lower() or slot in ("1", "2")))
    if isinstance(widgets, dict):
        values, widgets = widgets | values, []
    # A bypassed node forwards its input, and a muted one forwards nothing.
    return _Node(
        node_id,
        node_type.strip(),
        values,
        list(widgets),
        [] if mode == _MUTED else links,
        mode not in (_MUTED, _BYPASSED),
    )


def _list_executed_nodes(nodes: list[_Node]) -> list[_Node]:
    """The nodes on which an output image depends, or all of them if no output is connected."""
    outputs = [node for node in nodes if node.type.lower() in _OUTPUT_TYPES and node.links and node.is_active]
    if not outputs:
        executed = nodes
    else:
        # A preview of a mask beside a saved image has no effect on that image.
        saves = [node for node in outputs if node.type.lower() == "saveimage"]
        executed = [
            node for node in outputs if node.type.lower() == "saveimage" or not (saves and node.links[0].is_mask)
        ]
        unvisited = {node.id: node for node in nodes}
        for node in executed:
            executed += [unvisited.pop(link.origin_id) for link in node.links if link.origin_id in unvisited]
    for node in executed:
        for link in node.links:
            if link.is_mask:
                raise ValueError(
                    f"{node} takes the mask output of node {link.origin_id}, and Albumen writes only images. "
                    "Connect it to that node's first output. A transparent cut-out has the mask as its alpha"
                )
    return executed


def _convert_colorizer(node: _Node) -> dict[str, Any]:
    values = dict(zip(_DDCOLOR_WIDGETS[node.type.lower()], node.widgets, strict=False)) | node.values
    if unknown := set(values) - {"image", *(name for names in _DDCOLOR_WIDGETS.values() for name in names)}:
        raise ValueError(f"node {node.id} has settings that are not supported: {', '.join(sorted(unknown))}")
    options: dict[str, Any] = {"colorizer": "ddcolor"}
    if checkpoint := values.get("checkpoint"):
        # An unknown checkpoint stays a file name, so that no other model is substituted for it.
        options["colorizer"] = _COLORIZERS.get(PureWindowsPath(str(checkpoint)).stem.lower(), checkpoint)
    for name in sorted(values.keys() & {"model_input_size", "model_size"}):
        size = round(_parse_number(node, name, values[name]) / _SIZE_STEP) * _SIZE_STEP
        options["model_size"] = min(max(size, _MIN_SIZE), _MAX_SIZE)
    if "color_factor" in values:
        options["saturation"] = _parse_number(node, "color_factor", values["color_factor"])
    return options


def _parse_number(node: _Node, name: str, value: Any) -> float:
    try:
        number = float(value)
    except TypeError, ValueError, OverflowError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f"{name} of node {node.id} is {value!r:.60}, where a number of 0 or more is needed")
    return number


def _convert_matte(node: _Node) -> dict[str, Any]:
    # The widgets' order differs between versions of this node, but the model is always the first string,
    # and `invert_output` the first boolean.
    strings = [widget for widget in node.widgets if isinstance(widget, str)]
    booleans = [widget for widget in node.widgets if isinstance(widget, bool)]
    model = str(node.values.get("model") or node.values.get("model_name") or next(iter(strings), "RMBG-2.0"))
    if model.lower() not in _MATTES:
        raise ValueError(f"the model {model:.60} of node {node.id} is not supported. Use one of: {', '.join(_MATTES)}")
    if node.values.get("invert_output", next(iter(booleans), False)):
        raise ValueError(f"invert_output of node {node.id} is not supported")
    strings = [str(node.values[key]) for key in ("background", "background_color") if key in node.values] or strings[1:]
    strings = [text.lower() for text in strings]
    colors = [_NODE_COLORS.get(text, text) for text in strings if text.startswith("#") or text in ImageColor.colormap]
    background = colors[0] if colors and "alpha" not in strings else "transparent"
    return {"cutout": True, "matte": _MATTES[model.lower()], "background": background}
