"""The terms and number formats that all sentences share."""

from collections.abc import Iterable
from typing import NamedTuple

from admixk.models.options import Options

INBREEDING = {
    "individual": "an inbreeding coefficient for each individual",
    "cluster": "an inbreeding coefficient for each cluster",
    "individual_selfing": "a selfing rate for each individual",
    "cluster_selfing": "a selfing rate for each cluster",
}
NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
# Long enough for any usual id, and short enough that a few fit on a line.
MAX_NAME_LENGTH = 30


class Sentence(NamedTuple):
    """Where room is short, `brief` stands for it: None if it must stay whole, and "" if it can go."""

    text: str
    brief: str | None = None


def prose(sentences: Iterable[Sentence]) -> str:
    return " ".join(sentence.text for sentence in sentences if sentence.text)


def in_ascii(text: str) -> str:
    """Our own symbols spelled out, for streams that cannot encode them."""
    return text.translate({ord("Δ"): "delta "})


def joined(items: Iterable[object], most: int = 10) -> str:
    """As "a, b and c". Beyond `most`, the rest are counted."""
    texts = [str(item) for item in items]
    if len(texts) > most:
        texts = [*texts[:most], f"{len(texts) - most:,} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def name(text: object) -> str:
    """A user's id or column, on one line and of bounded length."""
    shown = "".join(character if character.isprintable() else " " for character in str(text))
    return shown if len(shown) <= MAX_NAME_LENGTH else shown[: MAX_NAME_LENGTH - 3] + "..."


def names(texts: Iterable[object], most: int) -> str:
    return joined(map(name, texts), most)


def sampler_model(options: Options) -> list[str]:
    """The Gibbs sampler's assumptions. Inbreeding, if it was modelled, is the last."""
    model = [
        "admixture" if options.admixture else "no admixture",
        f"{options.frequencies} frequencies",
    ]
    if options.usepopinfo or options.locprior:
        model.append("the USEPOPINFO prior" if options.usepopinfo else "the LOCPRIOR prior")
    return [*model, INBREEDING[str(options.inbreeding)]] if options.inbreeding else model


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def spelled(count: int, singular: str, plural: str = "") -> str:
    """As "two duplicates"."""
    number = NUMBERS[count] if count < len(NUMBERS) else f"{count:,}"
    return f"{number} {singular if count <= 1 else plural or singular + 's'}"


def probability(value: float) -> str:
    """No study makes a verdict certain, so neither 1.00 nor 0.00 is ever printed."""
    if value > 0.99:
        return ">0.99"
    return "<0.01" if value < 0.01 else f"{value:.2f}"


def fst(value: float) -> str:
    """An unbiased estimate can fall below zero, which a reader would take for a fault."""
    return f"{value:.2f}" if value >= 0.1 else f"{max(value, 0):.3f}"


def significant(value: float, digits: int) -> str:
    """To so many significant digits, without an exponent."""
    return f"{float(f'{value:.{digits}g}'):,g}"


def statistic(value: float) -> str:
    return f"{value:z,.0f}" if abs(value) >= 100 or value == round(value) else f"{value:z.2f}"
