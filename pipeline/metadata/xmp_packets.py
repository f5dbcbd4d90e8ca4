"""Parse XMP packets, including the irregular ones that Exiv2 rejects."""

# pyright: reportAttributeAccessIssue=false

import re
from collections.abc import Iterator
from xml.dom import minidom
from xml.parsers.expat import ExpatError
from xml.sax.saxutils import quoteattr

import exiv2

from . import exiv

_CONTROL_REFERENCE = re.compile(r"&#(x0*([0-8BCEF]|1[0-9A-F])|0*([0-8]|1[124-9]|2[0-9]|3[01]));", re.IGNORECASE)
_ATTRIBUTE = r"""\s+([\w:.-]+)\s*=\s*(?:"[^"<]*"|'[^'<]*')"""
_DESCRIPTION_TAG = re.compile(rf"<rdf:Description((?:{_ATTRIBUTE})+)")
_MAX_RECOVERED_PROPERTY_COUNT = 2000


def merge_packet(container: exiv.Container, packet: bytes | str) -> bool:
    """Add the properties that `container` lacks. Return whether the whole packet could be parsed."""
    text = _CONTROL_REFERENCE.sub(" ", exiv.decode_text(packet))
    start, end = text.find("<rdf:RDF"), text.rfind("</rdf:RDF>")
    if 0 <= start < end:
        text = text[start : end + len("</rdf:RDF>")]
    if not text.strip() or _merge_valid_packet(container, text):
        return True
    try:
        packets = list(_split_properties(text))
    except ExpatError, RecursionError, ValueError:
        return False
    results = [_merge_valid_packet(container, packet) for packet in packets[:_MAX_RECOVERED_PROPERTY_COUNT]]
    return 0 < sum(results) == len(packets)


def _merge_valid_packet(container: exiv.Container, text: str) -> bool:
    parsed, xmp = exiv.create_container(), container.xmpData()
    try:
        parsed.setXmpPacket(text)
    except exiv.ERRORS:
        return False
    existing_keys = {exiv.get_property_key(datum.key()) for datum in xmp}
    for datum in parsed.xmpData():
        if exiv.get_property_key(key := datum.key()) not in existing_keys:
            xmp.add(datum)
        elif key in existing_keys and datum.typeId() == exiv2.TypeId.xmpBag:
            items = dict.fromkeys([*exiv.get_texts(container, key), *datum.value()])
            xmp[key] = exiv2.XmpArrayValue(list(items), exiv2.TypeId.xmpBag)
    return True


def _split_properties(text: str) -> Iterator[str]:
    """Yield one packet per property, so that a duplicate or invalid property does not invalidate the others."""

    def remove_duplicate_attributes(tag: re.Match[str]) -> str:
        return "<rdf:Description" + "".join({match[1]: match[0] for match in re.finditer(_ATTRIBUTE, tag[1])}.values())

    root = minidom.parseString(_DESCRIPTION_TAG.sub(remove_duplicate_attributes, text)).documentElement
    for description in root.childNodes if root and root.nodeName == "rdf:RDF" else ():
        if not isinstance(description, minidom.Element):
            continue
        attributes = dict([*root.attributes.items(), *description.attributes.items()])  # pyright: ignore[reportOptionalMemberAccess]
        namespaces = " ".join(f"{name}={quoteattr(uri)}" for name, uri in attributes.items() if name[:5] == "xmlns")
        bodies = [f"{name}={quoteattr(value)}>" for name, value in attributes.items() if not re.match("xml|rdf:", name)]
        bodies += [f">{node.toxml()}" for node in description.childNodes if isinstance(node, minidom.Element)]
        for body in bodies:
            yield f'<rdf:RDF {namespaces}><rdf:Description rdf:about="" {body}</rdf:Description></rdf:RDF>'
