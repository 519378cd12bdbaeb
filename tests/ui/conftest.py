import pytest

from tests.ui.site import Site


@pytest.fixture(scope="package")
def site(tmp_path_factory, postgres):
    with Site(tmp_path_factory.mktemp("ui"), postgres.create_database()).running() as site:
        yield site


@pytest.fixture
def acting(site):
    """No controller runs, so a skip or replay is only a request, which this takes back."""
    yield site
    site.airflow.sql("delete from asset_state_store where key = 'requests'")
    site.airflow.sql("delete from log where event like 'dagwright%'")
