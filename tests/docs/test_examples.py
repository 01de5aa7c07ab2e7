import pytest

from tests.docs.pages import Page, build, manual, run_tests
from tests.docs.readme import README

PAGES = manual()
TUTORIAL = PAGES["tutorial.md"]  # its settings and URLs install the app for every other page
TESTED = [README, *(page for page in PAGES.values() if page.tests)]
# Pages share one project, unless they add settings or URLs that could disturb the others.
APART = [page for page in TESTED if page.changes_site and page is not TUTORIAL]
PROJECTS = {
    "shared": [page for page in TESTED if page not in APART],
    **{page.name: [page] for page in APART},
}


def run(folder, pages):
    build(folder, [TUTORIAL, *(page for page in pages if page is not TUTORIAL)])
    return run_tests(folder, pages)


@pytest.mark.slow
@pytest.mark.only_on("sqlite")
@pytest.mark.parametrize("project", PROJECTS)
def test_the_code_of_each_page_passes_its_own_tests(project, tmp_path):
    result = run(tmp_path, PROJECTS[project])
    assert result.returncode == 0, result.stdout


@pytest.mark.slow
@pytest.mark.only_on("sqlite")
def test_a_page_with_wrong_code_is_caught(tmp_path):
    page = Page.read(
        "sums.md", "```python\n# sums/tests.py\ndef test_sum(): assert 1 + 1 == 3\n```"
    )
    result = run(tmp_path, [page])
    assert result.returncode == 1
    assert "FAILED sums/tests.py::test_sum" in result.stdout


def test_the_tutorial_and_every_how_to_have_tests():
    guides = [TUTORIAL, *(page for page in PAGES.values() if page.name.startswith("how-to/"))]
    assert [page.name for page in guides if not page.tests] == []


def test_labelled_blocks_are_joined_and_others_left_out():
    blocks = ["# shop/models.py\na = 1", "# a remark\nb = 2", "# shop/models.py\nc = 3"]
    page = Page.read("shop.md", "".join(f"```python\n{block}\n```\n" for block in blocks))
    assert page.files == {"shop/models.py": f"{blocks[0]}\n\n{blocks[2]}\n\n"}


def test_two_pages_cannot_share_an_app(tmp_path):
    pages = [Page(name, {"shop/models.py": ""}) for name in ("one.md", "two.md")]
    with pytest.raises(ValueError, match='both have an app "shop"'):
        build(tmp_path, pages)
