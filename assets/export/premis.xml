<?xml version="1.0" encoding="UTF-8"?>
{% macro identifier(element, key) %}
<{{ element }}Identifier><{{ element }}IdentifierType>UUID</{{ element }}IdentifierType><{{ element }}IdentifierValue>{{ create_uuid(*key) }}</{{ element }}IdentifierValue></{{ element }}Identifier>
{%- endmacro %}
{% macro characteristics(path, sha256, size) %}
<objectCharacteristics>
      <fixity><messageDigestAlgorithm>SHA-256</messageDigestAlgorithm><messageDigest>{{ sha256 }}</messageDigest></fixity>
      {% if size %}
      <size>{{ size }}</size>
      {% endif %}
      <format><formatDesignation><formatName>{{ get_media_type(path) }}</formatName></formatDesignation></format>
    </objectCharacteristics>
{%- endmacro %}
{% macro location(path) %}
<storage><contentLocation><contentLocationType>path in the bag</contentLocationType><contentLocationValue>{{ path }}</contentLocationValue></contentLocation></storage>
{%- endmacro %}
{% macro event(type, time, details, notes, objects) %}
<event>
    {{ identifier("event", (type, time, objects)) }}
    <eventType>{{ type }}</eventType>
    <eventDateTime>{{ time }}</eventDateTime>
    {% for detail in details %}
    <eventDetailInformation><eventDetail>{{ detail }}</eventDetail></eventDetailInformation>
    {% endfor %}
    <eventOutcomeInformation>
      <eventOutcome>success</eventOutcome>
      {% for note in notes %}
      <eventOutcomeDetail><eventOutcomeDetailNote>{{ flag_descriptions.get(note, note) }}</eventOutcomeDetailNote></eventOutcomeDetail>
      {% endfor %}
    </eventOutcomeInformation>
    <linkingAgentIdentifier>
      <linkingAgentIdentifierType>local</linkingAgentIdentifierType>
      <linkingAgentIdentifierValue>Albumen</linkingAgentIdentifierValue>
      <linkingAgentRole>executing program</linkingAgentRole>
    </linkingAgentIdentifier>
    {% for role, key in objects %}
    <linkingObjectIdentifier>
      <linkingObjectIdentifierType>UUID</linkingObjectIdentifierType>
      <linkingObjectIdentifierValue>{{ create_uuid(*key) }}</linkingObjectIdentifierValue>
      <linkingObjectRole>{{ role }}</linkingObjectRole>
    </linkingObjectIdentifier>
    {% endfor %}
  </event>
{%- endmacro %}
<premis xmlns="http://www.loc.gov/premis/v3" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" version="3.0">
  {% for photo in sources %}
  {% set master = masters.get(photo.photo_id) %}
  <object xsi:type="file">
    {{ identifier("object", (photo.photo_id, photo.source_sha256)) }}
    {{ characteristics(photo.source, photo.source_sha256, master and payload[master].size) }}
    <originalName>{{ photo.source }}</originalName>
    {% if master %}
    {{ location(master) }}
    {% endif %}
  </object>
  {% endfor %}
  {% for photo, file in results %}
  <object xsi:type="file">
    {{ identifier("object", (file.path, file.sha256)) }}
    {{ characteristics(file.path, file.sha256, file.size) }}
    <originalName>data/{{ file.path }}</originalName>
    {{ location("data/" ~ file.path) }}
    <relationship>
      <relationshipType>derivation</relationshipType>
      <relationshipSubType>has source</relationshipSubType>
      {{ identifier("relatedObject", (photo.photo_id, photo.source_sha256)) }}
    </relationship>
  </object>
  {% else %}
  <object xsi:type="representation">{{ identifier("object", ("empty",)) }}</object>
  {% endfor %}
  {% for photo in sources if photo.fixity %}
  {{ event("fixity check", (photo.restored or photo.cutout or photo.copies.values() | first).written, ["The source matched the " ~ photo.fixity ~ " checksum that came with it."], [], [("source", (photo.photo_id, photo.source_sha256))]) }}
  {% endfor %}
  {% for photo, file in results %}
  {% set notes = file.flags + (("The file was edited in another program after this event. Its SHA-256 was " ~ original_hashes[file.path] ~ ".",) if file.path in original_hashes else ()) %}
  {{ event("creation", file.written, file.steps or ["copied with no change to the picture"], notes, [("source", (photo.photo_id, photo.source_sha256)), ("outcome", (file.path, file.sha256))]) }}
  {% endfor %}
  <agent>
    <agentIdentifier>
      <agentIdentifierType>local</agentIdentifierType>
      <agentIdentifierValue>Albumen</agentIdentifierValue>
    </agentIdentifier>
    <agentName>Albumen</agentName>
    <agentType>software</agentType>
    <agentNote>Version {{ version }} wrote this record. Each result's XMP history names the version that made it.</agentNote>
  </agent>
</premis>
