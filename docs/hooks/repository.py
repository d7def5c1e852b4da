"""A MkDocs hook that lets the pages keep links which work in the repository.

A few Markdown files from outside `docs/` become pages, and links to and from them are redirected. A link to
any other file outside `docs/` is shown as its text, since the site does not hold the source code.
The page of commands takes its `app` from here.
"""

import os
import re
from pathlib import Path

from mkdocs.structure.files import File

from admixk.cli import app_for

DOCS = Path(__file__).resolve().parents[1]
ROOT = DOCS.parent
# Each file from outside docs/, and the page that it becomes.
INCLUDED = {
    ROOT / "README.md": "index.md",
    ROOT / "CHANGELOG.md": "changelog.md",
    ROOT / "rust/core/README.md": "reference/rust.md",
}
RELATIVE_LINK = re.compile(r"\[(?P<text>[^\[\]]*)\]\((?!\w+:)(?P<path>[^)#\s]+)(?P<anchor>#[^)]*)?\)")

app = app_for([])


def on_files(files, config):
    for source, page in INCLUDED.items():
        files.append(File.generated(config, page, abs_src_path=str(source)))
    return files


def on_page_markdown(markdown, page, **_):
    in_repository = Path(page.file.abs_src_path).parent
    in_site = (DOCS / page.file.src_uri).parent

    def redirect(link):
        target = (in_repository / link["path"]).resolve()
        if not target.exists():
            return link[0]  # MkDocs reports it.
        if target in INCLUDED:
            target = DOCS / INCLUDED[target]
        if not target.is_relative_to(DOCS):
            return link["text"]
        path = Path(os.path.relpath(target, in_site)).as_posix()
        return f"[{link['text']}]({path}{link['anchor'] or ''})"

    return RELATIVE_LINK.sub(redirect, markdown)
