import pytest

from tests.ui.site import Site


@pytest.fixture(scope="package")
def site(tmp_path_factory, postgres):
    with Site(tmp_path_factory.mktemp("ui"), postgres.create_database()).running() as site:
        yield site
