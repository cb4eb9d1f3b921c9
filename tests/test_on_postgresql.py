"""The store's suite once more, with `site` on PostgreSQL."""

import pytest

from tests.support import serving
from tests.test_collections import *
from tests.test_compaction import *
from tests.test_documents import *
from tests.test_engine import *
from tests.test_labelling import *
from tests.test_lost_writes import *
from tests.test_reindex import *
from tests.test_reused_names import *
from tests.test_sources import (  # noqa: F401
    kb,
    test_a_correction_under_another_name_takes_the_rule,
    test_a_folder_that_moves_is_the_same_source,
    test_a_restricted_folder_under_a_new_name_covers_its_new_files,
    test_a_sections_cascade_withholds_its_folder_for_as_long_as_it_is_there,
    test_a_translation_follows_its_original_into_a_patch_or_a_draft,
    test_changing_the_settings_holds_at_once_and_enters_the_trail,
)
from tests.test_sync import *
from tests.test_trail import *

# These start a server of their own, on SQLite.
del test_searches_are_entered_when_asked_for_and_expire
del test_little_used_collections_are_closed_and_still_answer
del test_a_model_that_cannot_be_loaded_is_refused
del test_no_copy_of_a_row_is_left_in_sqlites_pages
# These run on both databases already, or need the demo.
del test_a_checkpoint_of_another_history_is_not_used
del test_a_set_is_exported_and_imported_whole
del test_the_demos_examples_show_each_retriever_failing_alone


@pytest.fixture(scope="module")
def site(postgresql, tmp_path_factory):
    with serving(tmp_path_factory.mktemp("data"), database_url=postgresql.new_database()) as site:
        yield site
