import subprocess
import sys

import pytest

from dagwright.offload import OffloadOperator
from dagwright.ui.plugin import JobLink, StatusPlugin

LOAD = """
import sys
import airflow.plugins_manager
before = set(sys.modules)
from dagwright.ui.plugin import StatusPlugin
StatusPlugin()
print(*sorted(set(sys.modules) - before))
"""


def test_loading_imports_nothing_but_the_plugin():
    done = subprocess.run([sys.executable, "-c", LOAD], capture_output=True, text=True, check=True)
    ours = {f"dagwright{name}" for name in ("", ".compat", ".compat.version", ".ui", ".ui.plugin")}
    assert set(done.stdout.splitlines()[-1].split()) <= ours


@pytest.mark.parametrize(("has_stores", "count"), [(False, 0), (True, 1)])
def test_older_airflows_are_offered_nothing(monkeypatch, has_stores, count):
    monkeypatch.setattr("dagwright.ui.plugin.HAS_STATE_STORES", has_stores)
    plugin = StatusPlugin()
    assert [len(plugin.fastapi_apps), len(plugin.external_views), len(plugin.operator_extra_links)] == [count] * 3


def test_a_page_that_cannot_load_leaves_the_server_running(monkeypatch):
    monkeypatch.setitem(sys.modules, "dagwright.ui.app", None)
    assert StatusPlugin().fastapi_apps == []


def test_the_link_names_the_real_operator():
    (named,) = JobLink.operators
    assert (named.__module__, named.__name__) == (OffloadOperator.__module__, OffloadOperator.__name__)
