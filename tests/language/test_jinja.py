"""Templates are told apart by their expressions alone. Jinja itself judges that this loses nothing."""

import random

from jinja2 import nodes

from dagwright.loader.templates import expressions_of, parsed

PIECES = [
    "{{ a }}",
    "{{ b.c('d') }}",
    "{{",
    "}}",
    "{{-",
    "-}}",
    "{",
    "}",
    "'",
    '"',
    "\\",
    "(",
    ")",
    " a ",
    "\n",
    "%",
    "#",
]
PIECES += ["{% raw %}", "{% endraw %}", "{#", "#}", "{{ '", "' }}"]


def meaning(text):
    tree = parsed(text)
    return tree and [each for each in tree.find_all(nodes.Expr) if not isinstance(each, nodes.TemplateData)]


def test_the_text_around_expressions_changes_nothing():
    chance, shortened = random.Random(7), 0
    for _ in range(4000):
        text = "".join(chance.choices(PIECES, k=chance.randrange(1, 7)))
        if (short := expressions_of(text)) != text:
            shortened += 1
            assert meaning(short) == meaning(text), text
    assert shortened > 500


def test_each_task_with_a_broken_template_has_its_own_error(folder):
    tasks = "".join(f"    t{n}: {{operator: BASH, bash_command: 'echo {n} {{{{ ds + }}}}'}}\n" for n in range(2))
    assert [each.line for each in folder.problems(f"d:\n  tasks:\n{tasks}")] == [3, 4]
    assert folder.load()["dagwright_problems"].description.startswith("2 errors")
