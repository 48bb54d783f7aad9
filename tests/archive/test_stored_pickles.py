"""What users pickled with a release opens whole, and a new pickle names no private module."""

import pickle
import pickletools

import numpy as np
import places
import pytest
import stored_objects

import bisector

FILES = sorted(places.SAVED.glob("*.pickle"))


def assert_same(found, expected):
    assert expected
    for name, value in expected.items():
        if isinstance(value, str):
            assert found[name] == value
        else:
            np.testing.assert_allclose(found[name], value, rtol=1e-6, atol=1e-9)


def test_each_kind_has_a_file():
    assert [file.stem for file in FILES] == sorted(f"0.1.0-{name}" for name, _ in stored_objects.objects())


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_a_released_pickle_opens_whole(file):
    thing, expected = pickle.loads(file.read_bytes())
    assert_same(stored_objects.observed(thing), expected)
    assert repr(thing)


def test_a_new_pickle_names_only_the_package():
    for _, thing in stored_objects.objects():
        expected, data = stored_objects.observed(thing), pickle.dumps(thing)
        texts = {argument for _, argument, _ in pickletools.genops(data) if isinstance(argument, str)}
        assert {text for text in texts if text.startswith("bisector")} == {"bisector"}
        assert_same(stored_objects.observed(pickle.loads(data)), expected)


def test_a_pickle_from_a_later_release_is_refused():
    with pytest.raises(ValueError, match="version 2"):
        bisector._revive("regression path", 2)
