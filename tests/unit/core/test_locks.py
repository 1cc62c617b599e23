"""File locks between processes."""

import pytest

from epidg.core import locks


def test_a_lock_is_released_after_an_error_and_leaves_no_name(tmp_path):
    with pytest.raises(KeyError), locks.without_waiting(tmp_path / "a.lock"):
        assert locks.is_taken(tmp_path / "a.lock")
        raise KeyError
    assert not locks.is_taken(tmp_path / "a.lock") and not (tmp_path / "a.holder").exists()
