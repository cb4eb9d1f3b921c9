"""The store's suite once more, with `site` on PostgreSQL."""

import pytest

from tests.support import serving
from tests.test_collections import *
from tests.test_documents import *
from tests.test_reindex import *
from tests.test_scope_property import *
from tests.test_sync import *
from tests.test_trail import *

# These start a server of their own, on SQLite.
del test_searches_are_entered_when_asked_for_and_expire
del test_little_used_collections_are_closed_and_still_answer
del test_a_model_that_cannot_be_loaded_is_refused


@pytest.fixture(scope="module")
def site(postgresql, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("data"), database_url=postgresql.new_database()) as site:
        yield site
