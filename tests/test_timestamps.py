"""Time zones and the calendar, against Python's zoneinfo."""

import os
import random
import struct
import subprocess
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

from support.paths import tool

SYSTEM_ZONES = Path("/usr/share/zoneinfo")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
REFUSED = "error 1100"


def convert(lines, folder):
    done = subprocess.run(
        [tool("convert_times")],
        input="\n".join(lines),
        env={**os.environ, "TZDIR": str(folder)},
        capture_output=True,
        text=True,
        check=True,
    )
    return done.stdout.splitlines()


def load(folder, name):
    with (folder / name).open("rb") as file:
        return ZoneInfo.from_file(file)


def spell(instant, zone):
    minutes = int(instant.astimezone(zone).utcoffset() / timedelta(minutes=1))
    text = instant.astimezone(timezone(timedelta(minutes=minutes))).isoformat("T", "microseconds")
    return text[:26].rstrip("0").rstrip(".") + (text[26:] if minutes else "Z")


def check(folder, instants_by_zone):
    expected = {}
    for name, instants in instants_by_zone.items():
        zone = load(folder, name)
        for instant in instants:
            micros = (instant - EPOCH) // MICROSECOND
            expected[f"{name} format {micros}"] = spell(instant, zone)
            local = instant.astimezone(zone)
            if local.replace(fold=0).utcoffset() == local.replace(fold=1).utcoffset():
                expected[f"{name} parse {local.replace(tzinfo=None).isoformat()}"] = str(micros)
    answers = zip(expected.items(), convert(expected, folder), strict=True)
    assert [(line, want, got) for (line, want), got in answers if want != got][:10] == []


def around_changes(zone, year):
    """The last and first instants of each offset that the zone has in a year."""
    for day in range(366):
        low = datetime(year, 1, 1, tzinfo=UTC) + timedelta(days=day)
        high = low + timedelta(days=1)
        before = low.astimezone(zone).utcoffset()
        if before == high.astimezone(zone).utcoffset():
            continue
        while high - low > MICROSECOND:
            middle = low + (high - low) // 2
            unchanged = middle.astimezone(zone).utcoffset() == before
            low, high = (middle, high) if unchanged else (low, middle)
        yield from (low, high)


def zone_file(rule):
    """A TZif file that has nothing but its closing rule."""
    block = b"TZif2" + bytes(15) + struct.pack(">6I", 0, 0, 0, 0, 1, 1) + bytes(7)
    return block + block + f"\n{rule}\n".encode()


def test_every_zone_at_random_instants():
    rng = random.Random(1)

    def instant(first_year, last_year):
        start = datetime(rng.randint(first_year, last_year), 1, 1, tzinfo=UTC)
        return start + timedelta(seconds=rng.randrange(366 * 86400), milliseconds=rng.randrange(3))

    names = sorted(available_timezones() - {"localtime"})
    spans = [(2, 9997), (1850, 2037), (1970, 2037), (2038, 2200)] * 4
    present = [name for name in names if (SYSTEM_ZONES / name).exists()]
    assert len(present) > 300
    check(SYSTEM_ZONES, {name: [instant(*span) for span in spans] for name in present})


def test_changes_of_offset():
    names = [
        "America/New_York",
        "Europe/Dublin",
        "Australia/Lord_Howe",
        "America/Nuuk",
        "Asia/Gaza",
        "Africa/Casablanca",
        "Pacific/Chatham",
        "America/Santiago",
        "Asia/Jerusalem",
        "Pacific/Apia",
    ]
    years = [1974, 2011, 2037, 2038, 2100, 2400]
    changes = {
        name: [at for year in years for at in around_changes(load(SYSTEM_ZONES, name), year)]
        for name in names
    }
    check(SYSTEM_ZONES, changes)


def test_rules_that_count_days(tmp_path):
    (tmp_path / "Julian").write_bytes(zone_file("AAA3BBB,J60/1:30,J300/-2"))
    (tmp_path / "Plain").write_bytes(zone_file("<+00>0<+02>-2,59/0,300"))
    zone = load(tmp_path, "Julian")
    check(tmp_path, {"Julian": [*around_changes(zone, 2023), *around_changes(zone, 2024)]})
    # POSIX counts these days from zero, so day 59 of a leap year is 29 February.
    change = (datetime(2024, 2, 29, tzinfo=UTC) - EPOCH) // MICROSECOND
    assert convert([f"Plain format {change - 1}", f"Plain format {change}"], tmp_path) == [
        "2024-02-28T23:59:59.999999Z",
        "2024-02-29T02:00:00+02:00",
    ]


def test_names_stay_inside_the_folder(tmp_path):
    folder = tmp_path / "zones"
    (folder / "Area").mkdir(parents=True)
    for path in (tmp_path / "Outside", folder / "Inside", folder / "localtime"):
        path.write_bytes(zone_file("AAA-1"))
    names = ["../Outside", "Area/../../Outside", tmp_path / "Outside", "/Inside", "localtime"]
    names += ["Area", "Missing", "x" * 1000]
    answers = convert([f"{name} format 0" for name in ["Inside", *names]], folder)
    assert answers == ["1970-01-01T01:00:00+01:00", *[REFUSED] * len(names)]


def test_damaged_zone_files(tmp_path):
    whole = (SYSTEM_ZONES / "Europe/Paris").read_bytes()
    rng = random.Random(2)
    places = [*rng.sample(range(len(whole)), 100), *range(len(whole) - 30, len(whole))]
    for place in places:
        (tmp_path / f"Cut{place}").write_bytes(whole[:place])
        (tmp_path / f"Hit{place}").write_bytes(whole[:place] + b"9" + whole[place + 1 :])
    assert set(convert([f"Cut{place} format 0" for place in places], tmp_path)) == {REFUSED}
    hits = [f"Hit{place} format {micros}" for place in places for micros in (0, 2**63 - 1)]
    assert len(convert(hits, tmp_path)) == len(hits)
