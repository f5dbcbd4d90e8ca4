from pathlib import Path
from xml.etree import ElementTree

import bagit
import pytest
import xmlschema
from output_files import hash_file, list_files, read_manifest_rows, read_rows_by_source
from synthetic_scans import create_scan, create_scans

from albumen.pipeline import CannotStart, Job, Recipe, Resources
from albumen.pipeline.events import Finished
from albumen.pipeline.export import export
from albumen.pipeline.jobs.review import apply_reviews
from albumen.pipeline.verify import verify

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:bagit")


@pytest.fixture(scope="module")
def validate_bag():
    """Validate with the Library of Congress's `bagit` and its PREMIS 3.0 schema, and with `verify`."""
    schema = xmlschema.XMLSchema(Path(__file__).with_name("premis-v3-0.xsd"))

    def validate(directory):
        (bag := bagit.Bag(str(directory))).validate()
        schema.validate(directory / "metadata" / "premis.xml")
        assert verify(directory).succeeded
        return bag

    return validate


def read_creation_events(bag):
    """Each event's outcome hash, source hash and details, by the outcome's name."""
    premis, events = ElementTree.parse(bag / "metadata" / "premis.xml").getroot(), {}
    objects = {item.findtext(".//{*}objectIdentifierValue"): item for item in premis.findall("{*}object")}
    for event in premis.findall("{*}event[{*}eventType='creation']"):
        source, outcome = (objects[link.text] for link in event.findall(".//{*}linkingObjectIdentifierValue"))
        name = outcome.findtext("{*}originalName")
        assert name not in events
        hashes = [item.findtext(".//{*}messageDigest") for item in (outcome, source)]
        events[name] = *hashes, [detail.text for detail in event.findall(".//{*}eventDetail")]
    return events


def hash_images(directory):
    return {name: hash_file(path) for name, path in list_files(directory).items() if name != "manifest.csv"}


def test_bag_is_valid_and_has_one_event_for_each_result(album, destination, validate_bag):
    export(album, destination, "bagit")
    validate_bag(destination)
    assert hash_images(destination / "data") == hash_images(album)
    events = read_creation_events(destination)
    assert {name: event[:2] for name, event in events.items()} == {
        f"data/{row[column].removeprefix('./')}": (row[f"{column}_sha256"], row["source_sha256"])
        for row in read_manifest_rows(album)
        for column in ("output", "cutout")
        if row[column]
    }
    assert any("estimate" in detail for detail in events["data/box/gray_restored.jpg"][2])
    assert str(album.parent).encode() not in b"".join(path.read_bytes() for path in list_files(destination).values())
    assert (destination / "metadata" / "missing.txt").read_text() == "bad.jpg (failed)\n"
    report = verify(destination / "data")
    assert report.intact == 9 and not report.findings


def test_bag_is_version_1_unless_a_name_holds_a_percent_sign(album, destination, validate_bag):
    export(album, destination, "bagit")
    assert validate_bag(destination).version_info == (0, 97)
    apply_reviews(album, reject=["=1+1*"])
    export(album, destination, "bagit")
    assert validate_bag(destination).version_info == (1, 0)
    apply_reviews(album, reject=["*"])
    export(album, destination, "bagit")
    assert list(validate_bag(destination).payload_files()) == ["data/manifest.csv"]


def test_changed_result_is_bagged_only_as_an_accepted_edit(album, destination, validate_bag):
    data = bytearray((path := album / "master_restored.tif").read_bytes())
    data[-1] ^= 1
    path.write_bytes(data)
    assert list(export(album, destination, "bagit").problems) == ["master_restored.tif"]
    assert validate_bag(destination).info["Albumen-Completeness"].startswith("incomplete")
    assert not list(destination.rglob("master*")) and "data/master_restored.tif" not in read_creation_events(
        destination
    )
    row = read_rows_by_source(destination / "data")["master.tif"]
    assert (row["output"], row["output_sha256"], row["status"]) == ("", "", "failed") and "changed" in row["message"]

    export(album, destination, "bagit", accept_edits=True)
    validate_bag(destination)
    assert read_rows_by_source(destination / "data")["master.tif"]["output_sha256"] == hash_file(path)
    assert "edited in another program" in (destination / "metadata" / "premis.xml").read_text("utf-8")


def test_masters_and_user_fields_are_included_on_request(album, destination, tmp_path, validate_bag):
    fields = "Source-Organization: Łódź Archive\r\nContact-Name: A\r\nContact-Name: B\r\nPayload-Oxum: 1.1\r\n"
    (tmp_path / "info.txt").write_bytes(f"\ufeff{fields}\r\nExternal-Description: One\r\n\ttwo\r\n".encode())
    create_scan(album.with_name("scans") / "pages.tif")
    result = export(album, destination, "bagit", masters=True, bag_info=tmp_path / "info.txt")
    info = validate_bag(destination).info
    assert (info["Source-Organization"], info["Contact-Name"]) == ("Łódź Archive", ["A", "B"])
    assert info["External-Description"].split() == ["One", "two"]
    expected = hash_images(album.with_name("scans"))
    del expected["bad.jpg"], expected["pages.tif"]
    assert hash_images(destination / "data" / "masters") == expected and list(result.problems) == ["pages.tif"]

    (tmp_path / "info.txt").write_text("Contact-Name: A\nno colon")
    with pytest.raises(CannotStart, match="Line 2"):
        export(album, destination, "bagit", bag_info=tmp_path / "info.txt")


def test_update_keeps_the_bagged_copy_of_a_master_that_has_changed(album, destination, workers, validate_bag):
    export(album, destination, "bagit", masters=True)
    original_hash = hash_file(source := album.with_name("scans") / "master.tif")
    Job(create_scan(source), album, Recipe(colorize=False), workers=workers).run()
    assert not export(album, destination, "bagit", masters=True).problems
    validate_bag(destination)
    paths = sorted((destination / "data" / "masters").glob("master*"))
    assert list(map(hash_file, paths)) == [original_hash, hash_file(source)]


def test_line_breaks_in_names_give_a_valid_bag(tmp_path, destination, workers, validate_bag):
    for name in ("a\nb", "a\u2028b", "a\x85b", "a%0Ab", "a\\b"):
        create_scan(tmp_path / "in" / f"{name}.jpg")
    Job(tmp_path / "in", tmp_path / "out", Recipe(colorize=False), workers=workers).run()
    assert export(tmp_path / "out", destination, "bagit", masters=True).exported == 5
    assert len(list(validate_bag(destination).payload_files())) == 11 and verify(destination / "data").succeeded


def test_unfinished_job_is_refused_or_listed(tmp_path, destination, workers, validate_bag):
    def cancel_job(event):
        if isinstance(event, Finished):
            job.cancel()

    create_scans(tmp_path / "in", 12)
    job = Job(
        tmp_path / "in",
        tmp_path / "out",
        Recipe(colorize=False),
        Resources(pace=30),
        on_event=cancel_job,
        workers=workers,
    )
    job.run()
    with pytest.raises(CannotStart, match="unfinished"):
        export(tmp_path / "out", destination, "bagit")
    result = export(tmp_path / "out", destination, "bagit", allow_incomplete=True)
    assert "unfinished" in validate_bag(destination).info["Albumen-Completeness"]
    assert len((destination / "metadata" / "missing.txt").read_text().splitlines()) == 12 - result.exported > 0


def test_verify_names_every_defect_of_a_bag(album, destination):
    export(album, destination, "bagit")
    (destination / "data" / "master_restored.tif").unlink()
    (destination / "data" / "extra.txt").write_text("added")
    for name in ("data/sheet_restored.jpg", "bag-info.txt"):
        with (destination / name).open("ab") as file:
            file.write(b"A: b\n")
    report = verify(destination)
    assert {finding.path: finding.state for finding in report.findings} == {
        "data/master_restored.tif": "missing",
        "data/extra.txt": "unlisted",
        "data/sheet_restored.jpg": "changed",
        "bag-info.txt": "changed",
    }
    assert "Payload-Oxum" in report.unchecked[0]
    with pytest.raises(CannotStart, match=r"extra\.txt"):
        export(album, destination, "bagit")


def test_verify_checks_a_bag_from_another_program(tmp_path):
    create_scans(tmp_path, 2)
    bagit.make_bag(str(tmp_path), checksums=["md5", "sha512"])
    assert verify(tmp_path).succeeded and verify(tmp_path).intact == 6
    (tmp_path / "manifest-md5.txt").write_text(f"{'0' * 32}  data/000.jpg\n{'0' * 32}  ../elsewhere\n")
    report = verify(tmp_path)
    assert {finding.path for finding in report.findings} == {"data/000.jpg", "data/001.jpg", "manifest-md5.txt"}
    assert "outside the bag" in report.unchecked[0]
