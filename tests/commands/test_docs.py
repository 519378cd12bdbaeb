"""The manual's examples work, fit the schema, and its links lead somewhere."""

import json
import re
import shutil

import jsonschema
import pytest
import yaml

from dagwright.language.parse import limits
from dagwright.language.problems import ProblemReport
from dagwright.local.settings import FILE_NAME, read_settings
from tests.commands.conftest import CHECKOUT, blocks

PAGES = [*sorted(CHECKOUT.glob("*.md")), *sorted((CHECKOUT / "docs").rglob("*.md"))]


def assert_fits_the_schema(call, texts):
    validator = jsonschema.Draft7Validator(json.loads(call("schema", "dags").stdout))
    for text in texts:
        # An editor reads dates as text.
        validator.validate(json.loads(json.dumps(yaml.safe_load(text), default=str)))


@pytest.mark.parametrize("page", ["docs/language.md", "docs/quick-start.md"])
def test_examples_check_clean(folder, call, page):
    call("init")
    for code in blocks(page, "python"):
        folder.write(code.splitlines()[0].removeprefix("# "), code)
    examples = blocks(page, "yaml")
    for number, text in enumerate(examples):
        folder.write(f"example_{number}.yml", text)
    assert folder.problems() == []
    assert len(folder.load()) > len(examples)
    assert_fits_the_schema(call, [*examples, (folder.path / "hello.yml").read_text()])


def test_every_whole_dag_in_the_manual_fits_the_schema(folder, call):
    shutil.copy(CHECKOUT / "examples/shop/dags/orders.yml", folder.path)
    texts = [text for page in PAGES for text in blocks(page, "yaml") if re.search(r"^  tasks:", text, re.MULTILINE)]
    assert len(texts) > 8
    assert_fits_the_schema(call, [*texts, (folder.path / "orders.yml").read_text()])


def test_the_settings_example(tmp_path):
    (tmp_path / FILE_NAME).write_text(*blocks("docs/commands.md", "yaml"))
    settings = read_settings(tmp_path, report := ProblemReport())
    assert (report.problems, len(settings.connections), settings.pools[0].pool_slot) == ([], 2, 2)


def test_the_stated_limits_are_the_real_ones():
    table = (CHECKOUT / "docs/language.md").read_text().partition("## Limits")[2]
    stated = [int(number.replace(",", "")) for number in re.findall(r"\| ([\d,]+)", table)]
    real = [limits.FILE_BYTES >> 20, limits.FILE_VALUES, limits.TASKS, limits.NESTING, limits.ALIASED_VALUES]
    assert stated == [*real, limits.FOR_EACH_COPIES, limits.FOR_EACH_VALUES]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_architecture_page_lists_the_packages():
    rows = re.findall(r"^\| (`\w+`(?:, `\w+`)*) \|", (CHECKOUT / "docs/architecture.md").read_text(), re.MULTILINE)
    real = {path.stem for path in (CHECKOUT / "src/dagwright").iterdir() if not path.name.startswith(("_", "py."))}
    assert set(re.findall(r"\w+", " ".join(rows))) == real
