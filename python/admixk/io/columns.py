"""The headings that people give to the columns that admixk understands, coordinates included.

A heading is recognised only if every word of it is known. So `Lat_WGS84` is a latitude, while `Lat12` and
`X1` are left to be loci.
"""

import re
from typing import Literal, NamedTuple

# The two hemispheres of each axis, with the positive one first.
HEMISPHERES = {"longitude": ("E", "W"), "latitude": ("N", "S"), "x": ("E", "W"), "y": ("N", "S")}

_LATITUDE = "(?:latitude|latitud|lattitude|lat|breitengrad|breite)"
_LONGITUDE = "(?:longitude|longitud|longtitude|long|lon|lng|längengrad)"
_DATUM = r"wgs(?:19)?84|wgs|nad(?:19)?(?:27|83)|etrs89|gda(?:94|2020)|sirgas(?:2000)?|osgb(?:36)?|epsg\d{4,5}"
_ANGLE_UNIT = "decimal|dec|degrees?|degs?|ddm|dms|dd|dm"
_GRID = r"utm(?:\d\d?[ns]?)?|bng|nztm|mga|lambert|albers|proj|projected"
# Any word will not do, since "wing_long" and "lat_error" are no coordinates.
_OWNER = (
    "site|sample|sampling|population|pop|collection|location|locality|verbatim|approx|mean|centroid"
    "|capture|catch|trap|release|tagging|nest|den|roost|colony|breeding|natal|origin|source|provenance"
    "|field|plot|transect|station|tree|start|individual|ind|specimen|collecting|collected|observed|obs"
)
_COORDINATE = "coordinates?|coords?|gps|geo|geographic|point|position"
_QUALIFIER = f"(?:{_DATUM}|{_ANGLE_UNIT}|{_OWNER}|{_COORDINATE})"
_GRID_QUALIFIER = f"(?:{_QUALIFIER}|{_GRID}|metres|meters)"
# These are slow to compile, so that is left to their first use.
_AXES = {
    "latitude": f"y?{_QUALIFIER}*{_LATITUDE}(?:{_QUALIFIER}|in)*[dy]?",
    "longitude": f"x?{_QUALIFIER}*{_LONGITUDE}(?:{_QUALIFIER}|in)*[dx]?",
    "x": f"{_GRID_QUALIFIER}*(?:x|x?eastings?x?|rechtswert){_GRID_QUALIFIER}*|(?:{_GRID})e(?:ast)?",
    "y": f"{_GRID_QUALIFIER}*(?:y|y?northings?y?|hochwert){_GRID_QUALIFIER}*|(?:{_GRID})n(?:orth)?",
}
_PAIRS = {
    ("latitude", "longitude"): f"{_QUALIFIER}*{_LATITUDE}(?:and)?{_LONGITUDE}{_QUALIFIER}*",
    ("longitude", "latitude"): f"{_QUALIFIER}*{_LONGITUDE}(?:and)?{_LATITUDE}{_QUALIFIER}*",
    ("x", "y"): f"{_GRID_QUALIFIER}+xy|xy{_GRID_QUALIFIER}+",
}
_UNORDERED_PAIR = f"{_QUALIFIER}*(?:coordinates?|coords?|gps|geolocation|geometry|wkt){_QUALIFIER}*"
_PARTS = {"minutes": "(?:minutes?|mins?|m)", "seconds": "(?:seconds?|secs?|s)"}
_HEMISPHERE_WORD = "(?:hemisphere|hemis?|hem|direction|dir|ref|ns|ew|we|sn)"
# Most headings of a genotype file are loci, and this rules nearly all of them out in one search.
_HINT = re.compile(
    r"lat|lon|lng|län|breite|wert|x|y|ing|utm|bng|nztm|mga|coord|gps|geo|wkt|hemi|^[nsew]\W?[nsew]$"
)
# Usual headings that have a hint by chance. They would have most runs compile the slow patterns.
_FALSE_HINTS = {"population", "family", "sex", "ploidy", "locality", "country", "isolate"}
_BRACKETS = re.compile(r"\(.*?\)|\[.*?\]")
# A word is a run of letters, which a capital after a small letter also ends, as in "decimalLatitude".
_WORD = re.compile(r"[A-ZÄ]?[a-zä]+|[A-ZÄ]+(?![a-zä])|\d+|[^\W_º]")
_COMPASS = {
    word: letter
    for letter, name in zip("NSEW", ("north", "south", "east", "west"), strict=True)
    for word in (name, f"{name}ern", letter.lower(), f"o{letter.lower()}", f"deg{letter.lower()}")
}
_COMPASS |= {"sur": "S", "sud": "S", "sul": "S", "oeste": "W", "ouest": "W", "ovest": "W"}
_LOOKALIKE = re.compile(
    r"latitud|longitud|easting|northing|coord|grid ?ref"
    r"|\b(?:lat[ns]?|long?[sew]?|lng|länge|gps|utm|mgrs|xy)\b"
)
# "Lon (-W)", "Lon (W is -ve)" and "Lon (W = -)" say what a minus sign means, and not where the places are.
_EXPLAINS_SIGNS = re.compile(
    r"neg|minus|[(\[].*[-\u2212]\s*(?:[SW]\b|south|west|ve\b|[)\]])|=\s*[-\u2212]", re.IGNORECASE
)
_ABOUT_COORDINATES = re.compile(r"accura|uncertain|error|precision|datum|zone|source|system|coordinator")


class Axis(NamedTuple):
    """`hemisphere` is N, S, E or W if the heading names one, as "Longitude (°W)" does, or else empty."""

    name: str
    hemisphere: str = ""


def words(heading: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(heading)]


def compass_point(word: str) -> str:
    """N, S, E or W for a word such as "w" or "West", and otherwise nothing."""
    return _COMPASS.get(word.lower(), "")


def _has_hint(heading: str) -> bool:
    lower = heading.lower()
    return _HINT.search(lower) is not None and lower not in _FALSE_HINTS


def _squeezed(heading: str) -> str:
    """The heading's words in one, without anything in brackets."""
    return "".join(words(_BRACKETS.sub("", heading)))


def axis_of(heading: str) -> Axis | None:
    """The axis whose values stand under this heading, if any."""
    if not _has_hint(heading):
        return None
    outside = words(_BRACKETS.sub("", heading))
    # A lone letter counts only as a word of its own: "Lat_S" is in the south, and "lats" is not.
    without_compass = "".join(word for word in outside if not compass_point(word))
    without_unit = "".join(word for word in outside if word not in ("m", "km"))
    for name, pattern in _AXES.items():
        spellings = ["".join(outside), without_compass]
        if name in ("x", "y"):
            spellings.append(without_unit)
        if any(re.fullmatch(pattern, spelling) for spelling in spellings):
            return _with_hemisphere(name, heading)
    return None


def _with_hemisphere(name: str, heading: str) -> Axis | None:
    # In "Lat (dd.mm)" the digits after the point are minutes, which no reader of decimals would notice.
    # And °O is west in Spanish and French, but east in German.
    if re.search(r"(?i:d\.m)|[°º(]\s*O\b", heading):
        return None
    found = words(heading)
    named = {compass_point(word) for word in found} - {""}
    s_means_seconds = "s" in found and "south" not in found and bool({"m", "min"} & set(found))
    if len(named) != 1 or s_means_seconds or _EXPLAINS_SIGNS.search(heading):
        return Axis(name)
    hemisphere = named.pop()
    if hemisphere in HEMISPHERES[name]:
        return Axis(name, hemisphere)
    # "Latitude (E)" contradicts itself. Some national grids do have x running north.
    return Axis(name) if name in ("x", "y") else None


def holds_both(heading: str) -> bool:
    """Whether the heading is one such as "Lat/Long" or "GPS", with both coordinates in each cell."""
    if not _has_hint(heading):
        return False
    squeezed = _squeezed(heading)
    return any(re.fullmatch(pattern, squeezed) for pattern in (*_PAIRS.values(), _UNORDERED_PAIR))


def order_of_both(heading: str) -> tuple[Axis, Axis] | None:
    """The axes in the order that a heading such as "Coordinates (lat °S, long °W)" gives them."""
    found = words(heading)
    named = {compass_point(word) for word in found}
    squeezed = "".join(word for word in found if not compass_point(word))

    def axis(name: str) -> Axis:
        hemispheres = named & set(HEMISPHERES[name])
        return Axis(name, hemispheres.pop() if len(hemispheres) == 1 else "")

    latitude = re.search(_LATITUDE, squeezed.replace("population", ""))
    longitude = re.search(_LONGITUDE, squeezed.replace("population", ""))
    if latitude and longitude:
        pair = axis("latitude"), axis("longitude")
        return pair if latitude.start() < longitude.start() else pair[::-1]
    return (axis("x"), axis("y")) if "xy" in squeezed else None


def is_part(heading: str, axis: str, part: Literal["minutes", "seconds"]) -> bool:
    """Whether the heading is one such as "Lat_min", for the minutes or seconds of this axis."""
    name = _LATITUDE if axis == "latitude" else _LONGITUDE
    pattern = f"{name}(?:dec|decimal)?{_PARTS[part]}|{_PARTS[part]}{name}"
    spelled_out = re.sub("''|[\"\u2033]", " sec", heading).replace("'", " min").replace("\u2032", " min")
    found = words(spelled_out)
    # In one word, as in "lats", a last letter is not a unit.
    return (len(found) > 1 or len(heading) > len("longs")) and re.fullmatch(
        pattern, "".join(found)
    ) is not None


def names_hemispheres(heading: str) -> bool:
    """Whether the heading is one such as "N/S" or "Lat_dir", for a column of hemispheres."""
    if not _has_hint(heading):
        return False
    axis = f"(?:gps)?(?:{_LATITUDE}|{_LONGITUDE})"
    pattern = (
        rf"{axis}{_HEMISPHERE_WORD}|{_HEMISPHERE_WORD}{axis}|hemisphere\d?|hemi|ns|ew|northsouth|eastwest"
    )
    return re.fullmatch(pattern, _squeezed(heading)) is not None


def describes_location(heading: str) -> bool:
    """Whether the column holds coordinates or a piece of them, and so is not a locus."""
    if not _has_hint(heading):
        return False
    if axis_of(heading) or holds_both(heading) or names_hemispheres(heading):
        return True
    if re.search("latitude|longitude|easting|northing|coordinate|utm.?zone", heading, re.IGNORECASE):
        return True
    return any(
        is_part(heading, axis, "minutes") or is_part(heading, axis, "seconds")
        for axis in ("latitude", "longitude")
    )


def looks_like_coordinates(heading: str) -> bool:
    """Whether the sheet's owner would expect the column to be read as coordinates. It errs towards yes."""
    found = words(heading)
    spaced = " ".join(found)
    if _ABOUT_COORDINATES.search(spaced):
        return False
    is_compass_point = len(found) == 1 and found[0] in ("east", "north", "west", "south")
    return is_compass_point or describes_location(heading) or _LOOKALIKE.search(spaced) is not None


# Our name for each column, and its spellings with the most trusted first. They are compared without case,
# punctuation or anything in brackets.
_SPELLINGS = {
    "individual": "individual individuals geneticid individualid id ids iid ind indiv indv indid sample "
    "samples sampleid samplename sampleno name label isolate specimen accession",
    "population": "population pop popid populationid popname pops strata groupid grouplabel groupname",
    "family": "family fid familyid",
    "longitude": "longitude lon long lng decimallongitude longdd londd longitudedd",
    "latitude": "latitude lat decimallatitude latdd latitudedd",
    "x": "x easting",
    "y": "y northing",
    "sex": "sex",
}
_MEANINGS = {spelling: name for name, words in _SPELLINGS.items() for spelling in words.split()}
# Other headings that are never a locus.
_DESCRIPTIVE = "region country year group species phenotype flag popflag ploidy"
_SITES = (
    "site sites siteid sitename sitecode samplingsite collectionsite location locationid locality localityid "
    "loc station popcode populationname populationcode"
)
_NOT_LOCI = {*_MEANINGS, *_DESCRIPTIVE.split(), *_SITES.split()}
_IGNORED = re.compile(r"\(.*\)|[\W_]")
COORDINATES = ("longitude", "latitude", "x", "y")


def _normalised(heading: str) -> str:
    return _IGNORED.sub("", heading.lower())


def meaning(heading: str) -> str | None:
    """Our name for a heading such as "Sample_ID" or "Lat (deg)", if we have one.

    A column with both coordinates in each cell is "coordinates". To keep a hemisphere that the heading names,
    a reader passes the heading itself on, through `standard_names`, and not this name.
    """
    axis = axis_of(heading)
    if axis is not None:
        return axis.name
    return "coordinates" if holds_both(heading) else _MEANINGS.get(_normalised(heading))


def names_sites(heading: str) -> bool:
    """Whether a heading is one such as "Pop", "Site" or "Locality"."""
    return meaning(heading) == "population" or _normalised(heading) in _SITES.split()


def trust_in_spelling(heading: str) -> int:
    """A rank among headings of one meaning, with 0 for the plainest."""
    spellings = list(_MEANINGS)
    spelling = _normalised(heading)
    return spellings.index(spelling) if spelling in _MEANINGS else len(spellings)


def describes_individuals(heading: str) -> bool:
    """Whether a heading is one that a sample sheet would have, and so not the name of a locus."""
    return _normalised(heading) in _NOT_LOCI or describes_location(heading)


def unnamed_column(index: int) -> str:
    """The name of a column that has no heading. `index` counts from 0, and the name from 1."""
    return f"column_{index + 1}"


def standard_names(headings: list[str]) -> list[str]:
    """Unique headings, with the best spelling of each known column replaced by our name.

    Coordinates keep their headings, which may name a hemisphere, until `sheets` reads their values.
    """
    names = [heading or unnamed_column(index) for index, heading in enumerate(headings)]
    spellings = [_normalised(heading) for heading in headings]
    for name, words in _SPELLINGS.items():
        best = next((word for word in words.split() if word in spellings), None)
        if best is not None and name not in COORDINATES:
            names[spellings.index(best)] = name
    return unique(names)


def with_ids_named(headings: list[str]) -> list[str]:
    """`standard_names`. If no column is named as the ids, the first is, unless its heading says otherwise."""
    names = standard_names(headings)
    if names and "individual" not in names and not describes_individuals(headings[0]):
        names[0] = "individual"
    return names


def unique(names: list[str]) -> list[str]:
    """The names, with "_2", "_3" and so on after the repeats. A number that is in use is skipped."""
    taken = set(names)
    counts = dict.fromkeys(names, 0)
    result = []
    for name in names:
        counts[name] += 1
        if counts[name] == 1:
            result.append(name)
            continue
        while f"{name}_{counts[name]}" in taken:
            counts[name] += 1
        numbered = f"{name}_{counts[name]}"
        taken.add(numbered)
        result.append(numbered)
    return result
