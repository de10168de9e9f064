"""The face regions of an XMP packet, as the Metadata Working Group (MWG) defines them.

Programs spell one RDF structure in three ways: its fields are attributes, or children of an element with
`rdf:parseType="Resource"`, or either of those in a nested `rdf:Description`.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple
from xml.dom import XMLNS_NAMESPACE, minidom
from xml.parsers.expat import ExpatError

from warpcore.errors import InputError

_NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "mwg-rs": "http://www.metadataworkinggroup.com/schemas/regions/",
    "stArea": "http://ns.adobe.com/xmp/sType/Area#",
    "stDim": "http://ns.adobe.com/xap/1.0/sType/Dimensions#",
}
_EMPTY = f'<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:RDF xmlns:rdf="{_NAMESPACES["rdf"]}"/></x:xmpmeta>'
# minidom writes these characters bare, which a reader changes. Their stand-ins cannot occur in XML.
_HIDDEN = str.maketrans("\t\n\r", "\1\2\3")
_ESCAPED = {1: "&#x9;", 2: "&#xA;", 3: "&#xD;"}


class Area(NamedTuple):
    """A centre and a size, as shares of the image as it is stored, before its EXIF orientation turns it."""

    x: float
    y: float
    w: float
    h: float


class Region:
    """One face in a packet. Changing it changes the packet."""

    def __init__(self, element: minidom.Element, area: Area) -> None:
        self._element, self.area = element, area
        self.name, self.description = _text(element, "mwg-rs:Name"), _text(element, "mwg-rs:Description")

    def label(self, name: str, description: str) -> None:
        """Replace the name and the description."""
        self.name, self.description = name, description
        _put(self._element, {"mwg-rs:Name": name, "mwg-rs:Description": description})


class Packet:
    """An XMP packet. All but its face regions is kept as it is."""

    def __init__(self, content: bytes = b"") -> None:
        try:
            trimmed = content if b"\0" in content[:4] else content.strip(b"\0 \t\r\n")  # but for UTF-16
            self._document = minidom.parseString(trimmed or _EMPTY)
            (self._root, *_) = self._document.getElementsByTagNameNS(_NAMESPACES["rdf"], "RDF")
        except (ExpatError, ValueError, LookupError, RecursionError):
            raise _damaged() from None
        if self._document.doctype:
            raise _damaged()

    @property
    def has_regions(self) -> bool:
        """Whether the packet has a list of regions, if only an empty one."""
        return self._regions() is not None

    @property
    def size(self) -> tuple[float, float] | None:
        """The width and height of the image on which the regions were drawn, if it says."""
        given = _child(self._regions(), "mwg-rs:AppliedToDimensions")
        width, height = (_number(given, f"stDim:{name}") for name in "wh")
        return (width, height) if width > 0 and height > 0 else None

    def faces(self) -> list[Region]:
        """Return the regions that mark a face with a rectangle."""
        found, (width, height) = [], self.size or (1, 1)
        for item in _children(self._bag(), "rdf:li"):
            place = _child(item, "mwg-rs:Area")
            units = (width, height) * 2 if _text(place, "stArea:unit").lower() == "pixel" else (1,) * 4
            area = Area(*(_number(place, f"stArea:{n}") / u for n, u in zip("xywh", units, strict=True)))
            is_face = _text(item, "mwg-rs:Type").lower() in ("face", "")
            if is_face and all(abs(value) <= 2 for value in area) and min(area.w, area.h) > 0:
                found.append(Region(item, area))
        return found

    def copy_regions(self, other: "Packet") -> None:
        """Take over another packet's regions, of every type, into one that has none."""
        if regions := other._regions():
            copy = self._description().appendChild(self._document.importNode(regions, True))
            for element in (copy, *copy.getElementsByTagName("*")):
                for named in (element, *element.attributes.values()):
                    if named.namespaceURI and named.prefix not in (None, "xml", "xmlns"):
                        copy.setAttributeNS(XMLNS_NAMESPACE, f"xmlns:{named.prefix}", named.namespaceURI)

    def add(self, area: Area, size: tuple[int, int]) -> Region:
        """Add a face without a name, in an image that is stored with this width and height."""
        regions = self._regions() or _structure(self._description(), "mwg-rs:Regions")
        if not _child(regions, "mwg-rs:AppliedToDimensions"):
            sides = {"stDim:w": str(size[0]), "stDim:h": str(size[1]), "stDim:unit": "pixel"}
            _put(_structure(regions, "mwg-rs:AppliedToDimensions"), sides)
        listed = _child(regions, "mwg-rs:RegionList") or _append(regions, "mwg-rs:RegionList")
        item = _structure(self._bag() or _append(listed, "rdf:Bag"), "rdf:li")
        _put(item, {"mwg-rs:Type": "Face"})
        shares = {f"stArea:{name}": f"{value:.6f}" for name, value in area._asdict().items()}
        _put(_structure(item, "mwg-rs:Area"), shares | {"stArea:unit": "normalized"})
        return Region(item, area)

    def __bytes__(self) -> bytes:
        copy = self._document.cloneNode(True)
        assert copy
        for element in copy.getElementsByTagName("*"):
            for attribute in element.attributes.values():
                attribute.value = attribute.value.translate(_HIDDEN)
            for text in (node for node in element.childNodes if type(node) is minidom.Text):
                text.data = text.data.replace("\r", "\3")
        return "".join(f"{node.toxml()}\n" for node in copy.childNodes).translate(_ESCAPED).encode()

    def _regions(self) -> minidom.Element | None:
        found = (_child(part, "mwg-rs:Regions") for part in _children(self._root, "rdf:Description"))
        return next(filter(None, found), None)

    def _bag(self) -> minidom.Element | None:
        listed = _child(self._regions(), "mwg-rs:RegionList")
        return _child(listed, "rdf:Bag") or _child(listed, "rdf:Seq")

    def _description(self) -> minidom.Element:
        """Add a block of properties. All of a packet's blocks must be about the same thing."""
        about = _text(next(_children(self._root, "rdf:Description"), None), "rdf:about")
        self._root.appendChild(block := self._document.createElementNS(*_full("rdf:Description")))
        for prefix, namespace in _NAMESPACES.items():
            block.setAttributeNS(XMLNS_NAMESPACE, f"xmlns:{prefix}", namespace)
        block.setAttributeNS(*_full("rdf:about"), about)
        return block


def may_hold_regions(content: bytes) -> bool:
    """Say whether a packet names the regions' namespace, in any encoding."""
    return _NAMESPACES["mwg-rs"].encode() in content.replace(b"\0", b"")


def _damaged() -> InputError:
    return InputError("invalid_sidecar", "The photo's XMP data, or its .xmp file, is damaged.")


def _full(name: str) -> tuple[str, str]:
    return _NAMESPACES[name.partition(":")[0]], name


def _key(name: str) -> tuple[str, str]:
    """Return a name as it is compared: a file may use any prefix for a namespace."""
    prefix, _, local = name.partition(":")
    return _NAMESPACES[prefix], local


def _children(element: minidom.Element | None, name: str) -> Iterator[minidom.Element]:
    for node in element.childNodes if element else ():
        if isinstance(node, minidom.Element) and (node.namespaceURI, node.localName) == _key(name):
            yield node


def _holder(element: minidom.Element) -> minidom.Element:
    return next(_children(element, "rdf:Description"), element)


def _child(element: minidom.Element | None, name: str) -> minidom.Element | None:
    return next(_children(element and _holder(element), name), None)


def _text(element: minidom.Element | None, name: str) -> str:
    if child := _child(element, name):
        return "".join(node.data for node in child.childNodes if isinstance(node, minidom.Text)).strip()
    return _holder(element).getAttributeNS(*_key(name)).strip() if element else ""


def _number(element: minidom.Element | None, name: str) -> float:
    try:
        value = float(_text(element, name).replace(",", "."))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


def _declare(element: minidom.Element, name: str) -> None:
    """Make sure that a name's prefix means its namespace here."""
    namespace, attribute = _full(name)[0], f"xmlns:{name.partition(':')[0]}"
    node: object = element
    while isinstance(node, minidom.Element) and not node.hasAttribute(attribute):
        node = node.parentNode
    if not isinstance(node, minidom.Element) or node.getAttribute(attribute) != namespace:
        element.setAttributeNS(XMLNS_NAMESPACE, attribute, namespace)


def _append(parent: minidom.Element, name: str) -> minidom.Element:
    assert parent.ownerDocument
    _holder(parent).appendChild(element := parent.ownerDocument.createElementNS(*_full(name)))
    _declare(element, name)
    return element


def _structure(parent: minidom.Element, name: str) -> minidom.Element:
    _declare(element := _append(parent, name), "rdf:parseType")
    element.setAttributeNS(*_full("rdf:parseType"), "Resource")
    return element


def _put(element: minidom.Element, fields: dict[str, str]) -> None:
    """Set a structure's simple fields, in the way that it is spelt."""
    holder = _holder(element)
    assert holder.ownerDocument
    for name, value in fields.items():
        for old in list(_children(holder, name)):
            holder.removeChild(old)
        if holder.hasAttributeNS(*_key("rdf:parseType")):
            _append(holder, name).appendChild(holder.ownerDocument.createTextNode(value))
        else:
            _declare(holder, name)
            holder.setAttributeNS(*_full(name), value)
