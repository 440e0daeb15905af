"""Every link in the manual leads somewhere, and so does every page that the product names."""

import re
from collections import Counter
from functools import cache

from tests.checkouts import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]
PRODUCT = ["platform", "registry", "inference", "templates", "deploy", "examples"]
# Release 0.1.0 put these in errors, which its data folders still hold.
NAMED_IN_STORED_ERRORS = ["docs/models.md", "docs/pipelines.md"]


@cache
def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text("utf-8"), flags=re.S | re.M)


def links(page):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
    return [target for target in targets if "://" not in target]


@cache
def anchors(page):
    """As GitHub makes them from headings. A repeated heading gets a number."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    counts = Counter(re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings)
    return {f"{slug}-{n}" if n else slug for slug, count in counts.items() for n in range(count)}


def exists(link, start):
    path, _, anchor = link.partition("#")
    target = (start.parent / path).resolve() if path else start
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_leads_to_a_file_and_a_heading():
    found = [(page, link) for page in PAGES for link in links(page)]
    assert found
    broken = [f"{page.name}: {link}" for page, link in found if not exists(link, page)]
    assert not broken, "\n".join(broken)


def test_the_index_lists_every_page():
    index = DOCS / "README.md"
    listed = {DOCS / link.partition("#")[0] for link in links(index)}
    assert set(DOCS.rglob("*.md")) - listed == {index}


def test_every_page_that_the_product_names_exists():
    named = {
        address.decode()
        for folder in PRODUCT
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".py", ".html", ".js", ".yml", ".yaml")
        for address in re.findall(rb"(?<![\w/])docs/[\w/-]+\.md(?:#[\w-]+)?", path.read_bytes())
    }
    assert named
    addresses = named.union(NAMED_IN_STORED_ERRORS)
    assert not [each for each in addresses if not exists(each, ROOT / "README.md")]
