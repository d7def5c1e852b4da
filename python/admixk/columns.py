"""The names that people give to the columns that admixk understands."""

import re

_SPELLINGS = {
    "individual": "individual individuals individualid id ids iid ind indiv indv indid sample "
    "samples sampleid samplename sampleno name label isolate specimen accession",
    "population": "population pop popid populationid popname pops",
    "family": "family fid familyid",
    "longitude": "longitude lon long lng decimallongitude",
    "latitude": "latitude lat decimallatitude",
    "x": "x",
    "y": "y",
    "sex": "sex",
}
_MEANINGS = {spelling: name for name, words in _SPELLINGS.items() for spelling in words.split()}
COORDINATES = ("longitude", "latitude", "x", "y")


def _plain(heading: str) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", heading.lower())


def meaning(heading: str) -> str | None:
    """Our name for a heading such as "Sample_ID" or "Lat (deg)", if we have one."""
    return _MEANINGS.get(_plain(heading))


def standard_names(headings: list[str]) -> list[str]:
    """Unique headings, with the best spelling of each known column replaced by our name."""
    names = [heading or f"column_{index + 1}" for index, heading in enumerate(headings)]
    for name, words in _SPELLINGS.items():
        rivals = [index for index, heading in enumerate(headings) if meaning(heading) == name]
        if rivals:
            names[min(rivals, key=lambda index: words.split().index(_plain(headings[index])))] = (
                name
            )
    return unique(names)


def unique(names: list[str]) -> list[str]:
    """The names, with "_2", "_3" and so on after the repeats."""
    taken, counts, result = set(names), dict.fromkeys(names, 0), []
    for name in names:
        counts[name] += 1
        new = name
        while counts[name] > 1 and (new := f"{name}_{counts[name]}") in taken:
            counts[name] += 1
        taken.add(new)
        result.append(new)
    return result
