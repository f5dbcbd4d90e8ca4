"""Flags that reading a source can raise, with their descriptions for the user."""

SOURCE_FLAGS = {
    "metadata-lost": "Some of the source's metadata, or a sidecar file, is damaged and could not be carried over.",
    "unsure-encoding": "The caption's character encoding is not stated, so its accented letters may be wrong.",
    "damaged-source": "The source's picture data is damaged: part of it may be shifted, dark or blurred.",
    "looks-linear": "This looks like a scan in linear light that does not say so, which makes it too dark.",
    "infrared-dropped": "The source has an infrared or other extra channel, which the result does not carry.",
    "frames-dropped": "The source holds further frames or views. Only the first was restored.",
    "highlights-clipped": "The source has values brighter than white, which the result cannot hold.",
    "page-rendered": "This PDF page is not one scanned picture, so it was rendered.",
}
