"""The terminal: all that is printed goes through `show` or `tell`, to streams that cannot fail."""

import codecs
import io
import logging
import os
import sys
import textwrap
import threading
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from json import dumps
from logging.handlers import BufferingHandler
from typing import Any, TextIO

from admixk.errors import LOGGER, Stopped, reason
from admixk.output.folder.record import PARTS, plain
from admixk.output.wording import Paragraph
from admixk.results.phrases import Sentence, in_ascii
from admixk.work.runner import duration

# Most terminals can show this many columns. It is fixed, so that output is alike everywhere.
WIDTH = 100
INDENT = "  "
# Stands for a space at which a line must not break, as in "K = 3". textwrap takes it for a letter.
NO_BREAK = "\0"

# Without a terminal, progress gets a line for each tenth of the runs, and one after this long a silence.
# A line a minute shows that a job is alive without filling its log.
MAX_SILENT_SECONDS = 60
# Work that ends sooner prints no progress.
PROGRESS_DELAY_SECONDS = 2

SPELL_OUT = "admixk.spell_out"


def show(*lines: object) -> None:
    """Print results, on standard output. Never through rich's markup, which would change users' names."""
    print(*lines, sep="\n")


def tell(line: str) -> None:
    """Print notes and progress, on standard error."""
    # This keeps the lines in order where both streams go to one place.
    sys.stdout.flush()
    print(line, file=sys.stderr, flush=True)


def carry_out(command: Callable[[], Any], json: bool = False, quiet: bool = False) -> None:
    """Run a command, which returns its result by name. An error is printed by the caller, after this.

    Args:
        json: Print the result, the files written and the notes as one JSON object, in place of the tables.
        quiet: Print no tables, notes or progress. Errors are still printed.
    """
    log = BufferingHandler(sys.maxsize)
    LOGGER.addHandler(log)
    out = io.StringIO() if json or quiet else sys.stdout
    with ExitStack() as stack, redirect_stdout(out), redirect_stderr(io.StringIO() if quiet else sys.stderr):
        stack.callback(LOGGER.removeHandler, log)
        result = command()
    if json:
        written = {vars(record)["written"] for record in log.buffer if "written" in vars(record)}
        # Scratch files are gone by now, and the stored runs serve only for resuming.
        files = sorted(path for path in written if path.exists() and not path.parent.match(PARTS))
        logged = [record.getMessage() for record in log.buffer if record.levelno > logging.INFO]
        notes = list(dict.fromkeys([*logged, *result.get("notes", ())]))
        show(dumps(plain(result | {"files": files, "notes": notes}), allow_nan=False, default=str))


def printable(text: str) -> str:
    """The text as standard output will write it, so that its width is known."""
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, SPELL_OUT).decode(encoding, "surrogateescape")


def wrap(text: str, indent: str = "", *, break_words: bool = False) -> list[str]:
    """Lines of at most `WIDTH` columns. Unless words may be broken, a longer word has a line to itself."""
    text = printable(text)
    for sign in "=<":
        text = text.replace(f" {sign} ", f"{NO_BREAK}{sign}{NO_BREAK}")
    # textwrap counts characters, but some take two columns. So fewer are allowed until the lines fit.
    for max_characters in range(WIDTH, WIDTH // 2 - 1, -1):
        lines = textwrap.wrap(
            text,
            max_characters,
            subsequent_indent=indent,
            break_on_hyphens=False,
            break_long_words=break_words,
        )
        # A line that is longer than was asked is one word, which no narrower wrapping would break.
        breakable = [line for line in lines if len(line) <= max_characters]
        if all(_n_columns(line) <= WIDTH for line in breakable):
            break
    return [line.replace(NO_BREAK, " ") for line in lines]


def _n_columns(line: str) -> int:
    """The line's width on a terminal, where East Asian characters take two columns."""
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in line)


def fit_to(paragraphs: list[Paragraph], max_lines: int) -> list[str]:
    """The paragraphs as lines, shortened a sentence at a time until there are at most `max_lines`.

    Sentences are first abridged. If that is not enough, the last ones are cut, and only counted.
    """
    # The sentences are changed in place, so this works on copies.
    paragraphs = [paragraph._replace(sentences=list(paragraph.sentences)) for paragraph in paragraphs]
    n_cut = [0] * len(paragraphs)
    while True:
        blocks = [_lines(paragraph, count) for paragraph, count in zip(paragraphs, n_cut, strict=True)]
        lines = [line for block in blocks for line in block]
        if len(lines) <= max_lines:
            return lines
        if _abridge_one(paragraphs, blocks):
            continue
        cuttable = [index for index, paragraph in enumerate(paragraphs) if len(paragraph.sentences) > 1]
        if not cuttable:
            return lines
        last = cuttable[-1]
        paragraphs[last].sentences.pop()
        n_cut[last] += 1


def _lines(paragraph: Paragraph, n_cut: int) -> list[str]:
    if not paragraph.sentences:
        return []
    remainder = f"The report has {n_cut:,} more." if n_cut else ""
    text = " ".join(part for part in (paragraph.label, paragraph.text, remainder) if part)
    return wrap(text, INDENT, break_words=True)


def _abridge_one(paragraphs: list[Paragraph], blocks: list[list[str]]) -> bool:
    """Abridge one sentence, and say whether there was one to abridge.

    Optional paragraphs are tried first, then those with the most lines in `blocks`, then the later ones.
    """

    def priority(index: int) -> tuple[bool, int, int]:
        return paragraphs[index].is_optional, len(blocks[index]), index

    for index in sorted(range(len(paragraphs)), key=priority, reverse=True):
        sentences = paragraphs[index].sentences
        # The last sentence that can go is dropped. Failing that, the last that has a brief form takes it.
        abridgeable = [
            (brief == "", at, brief) for at, (_, brief) in enumerate(sentences) if brief is not None
        ]
        if abridgeable:
            _, at, brief = max(abridgeable)
            sentences[at : at + 1] = [Sentence(brief)] if brief else []
            return True
    return False


def _progress(record: logging.LogRecord) -> tuple[int, int, float | None] | None:
    """Of a line of progress: the finished runs, their total, and any estimate of the seconds left."""
    fields = vars(record)
    return (fields["finished"], fields["total"], fields["seconds_left"]) if "total" in fields else None


class _Printer(logging.Handler):
    """Prints every note, and progress now and then."""

    def __init__(self) -> None:
        super().__init__(logging.INFO)
        self._last_tenth = 0
        self._last_time = 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if progress := _progress(record):
            finished, total, seconds_left = progress
            # The very start is a step of its own, so that the first estimate of the time is printed too.
            tenth = -1 if finished == 0 and seconds_left is None else 10 * finished // total
            if tenth == self._last_tenth and record.created <= self._last_time + MAX_SILENT_SECONDS:
                return
            self._last_tenth = tenth
            self._last_time = record.created
        tell(("Note: " if record.levelno > logging.INFO else "") + record.getMessage())


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    handler = _Printer()
    previous_level = LOGGER.level
    LOGGER.addHandler(handler)
    LOGGER.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        LOGGER.removeHandler(handler)
        LOGGER.setLevel(previous_level)


@contextmanager
def progress_bar() -> Iterator[None]:
    """Holds back all but notes until the work proves to be slow. A terminal then gets a bar."""
    held: list[logging.LogRecord] = []

    def hold(record: logging.LogRecord) -> bool:
        if is_progress := record.levelno == logging.INFO:
            # Only the latest is still true when the work proves to be slow.
            held[:] = [record]
        return not is_progress

    def release() -> None:
        if sys.stderr.isatty():
            bar.enter_context(_bar())
        LOGGER.removeFilter(hold)
        for record in held:
            LOGGER.handle(record)

    # A timer, because one step may take minutes and log nothing.
    timer = threading.Timer(PROGRESS_DELAY_SECONDS, release)
    with ExitStack() as bar:
        LOGGER.addFilter(hold)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            LOGGER.removeFilter(hold)


@contextmanager
def _bar() -> Iterator[None]:
    """Takes the place of the lines of progress."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    counts = MofNCompleteColumn(), "runs"
    columns = "Fitting", BarColumn(), *counts, TimeElapsedColumn(), "{task.description}"
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False, transient=True) as bar:
        task = bar.add_task("", total=None)

        def divert_to_bar(record: logging.LogRecord) -> bool:
            """As a filter of the log, this returns whether the record should still be printed."""
            if progress := _progress(record):
                finished, total, seconds_left = progress
                estimate = "" if seconds_left is None else f"about {duration(seconds_left)} left"
                bar.update(task, completed=finished, total=total, description=estimate)
            return not progress

        LOGGER.addFilter(divert_to_bar)
        try:
            yield
        finally:
            LOGGER.removeFilter(divert_to_bar)


def _spell_out(error: UnicodeError) -> tuple[str | bytes, int]:
    """What to write for a character that the console's encoding lacks."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    try:
        # A byte of a file name that is not text goes out as it came in, so that a script can use the name.
        return character.encode("ascii", "surrogateescape"), error.start + 1
    except UnicodeEncodeError:
        return in_ascii(character).encode("ascii", "backslashreplace").decode(), error.start + 1


codecs.register_error(SPELL_OUT, _spell_out)


class _Tolerant:
    """Stands for a stream. After a write has failed, it keeps the `failure` and discards all text."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.failure: OSError | None = None

    def write(self, text: str) -> int:
        if not self.failure:
            with self._noting_failure():
                self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._noting_failure():
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error
            # The stream still holds text, on which Python's last flush would fail again.
            with suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextmanager
def tolerant_streams() -> Iterator[None]:
    """Lets a command finish and save its results, and only then reports that its output was lost."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors=SPELL_OUT)
    # A stream that was closed before we started is None.
    out, err = (_Tolerant(stream or io.StringIO()) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(out), redirect_stderr(err):
        try:
            yield
        except SystemExit as stop:
            # cyclopts exits after a command that succeeded, too.
            if stop.code:
                raise
        finally:
            out.flush()
    if isinstance(out.failure, BrokenPipeError):
        # The reader has gone, as with `| head`, and wants no message.
        sys.exit(1)
    if out.failure:
        raise Stopped(f"standard output: {reason(out.failure)}")
