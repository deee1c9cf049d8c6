import re
import runpy
from pathlib import Path

import pytest
from PIL import Image

import linalg_pca as lp
from linalg_pca import gallery

DOCS = Path(__file__).parents[1] / "docs"
draw = runpy.run_path(str(DOCS / "draw.py"))


def test_the_guide_runs_and_draws_each_picture_that_it_shows():
    drawn = set()
    for name, picture in draw["run"](DOCS / "guide.md"):
        picture.figure.canvas.draw()
        drawn.add(name)
    assert len(drawn) == (DOCS / "guide.md").read_text(encoding="utf-8").count("](images/")
    assert drawn <= {path.name for path in (DOCS / "images").iterdir()}


def test_the_page_on_verifying_runs_and_lists_every_family():
    assert list(draw["run"](DOCS / "verifying.md")) == []
    page = (DOCS / "verifying.md").read_text(encoding="utf-8")
    assert [name for name in gallery.FAMILIES if f"`{name}`" not in page] == []


@pytest.mark.slow
def test_one_command_redraws_the_pictures(tmp_path):
    draw["redraw"](tmp_path)
    for name in ("turning-axis.gif", "ica.png"):
        with Image.open(tmp_path / name) as new, Image.open(DOCS / "images" / name) as kept:
            assert new.size == kept.size


@pytest.mark.parametrize("page", ["../README.md", "pca.md", "large-tables.md", "analysis.md"])
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "```python" in (DOCS / page).read_text(encoding="utf-8")
    assert all(name for name, _ in draw["run"](DOCS / page))


def test_every_public_name_is_in_the_reference():
    words = set(
        re.findall(
            r"\w+", " ".join(re.findall("`.*?`", (DOCS / "reference.md").read_text("utf-8")))
        )
    )
    names = {*dir(lp), *dir(lp.PCAResult), *lp.PCAResult.__dataclass_fields__}
    for module in lp.plots, lp.report, lp.textbook, lp.verify:
        names |= set(module.__all__)
    for module in lp.gallery, lp.strategies:
        names |= {
            k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        }
    assert {name for name in names if name[0] != "_"} - words == set()


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for path, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            assert target.exists(), (page.name, path)
            if anchor:
                headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
                slugs = {re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings}
                assert anchor in slugs, (page.name, anchor)
