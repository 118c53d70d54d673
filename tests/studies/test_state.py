import json
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tissue.checkpoints.state import State, capture, restore


class Pair(NamedTuple):
    left: object
    right: object


class Box:
    saved = ("value",)

    def __init__(self, value=None):
        self.value = value


def carry(source, target):
    state = capture(source)
    restore(target, State(json.loads(json.dumps(state.tree)), [it.copy() for it in state.arrays]))
    return target


leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
leaves |= arrays(st.sampled_from([np.float32, np.int8, bool]), st.integers(0, 3)) | st.just(np.float32(0.1))
trees = st.recursive(
    leaves,
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner)
        | st.builds(Pair, inner, inner)
        | st.dictionaries(st.sampled_from(["array", "dict", "object", "x"]), inner)
    ),
)


@given(trees)
def test_any_value_comes_back_with_its_type(value):
    with np.printoptions(floatmode="unique"):
        assert repr(carry(Box(value), Box()).value) == repr(value)


def test_an_array_goes_back_in_place_if_it_fits():
    shared, record = np.zeros(3), np.dtype([("a", "i1"), ("b", "f8")], align=True)
    target = carry(Box([np.ones(3), np.ones(5, record)]), Box([shared, np.zeros(0, record)]))
    assert target.value[0] is shared and shared.sum() == 3
    assert target.value[1].dtype.isalignedstruct and len(target.value[1]) == 5


def test_a_subclass_adds_to_saved_and_is_told_last():
    class Shelf(Box, dict):
        saved = ("more",)
        more = 0

        def restored(self):
            self.total = self.value + self.more + self["box"].value

    source, target = Shelf(1), Shelf()
    source.more, source["box"], target["box"] = 2, Box(4), Box()
    assert carry(source, target).total == 7


def test_a_generator_goes_on_where_it_was():
    source = Box(np.random.default_rng(5))
    source.value.random(7)
    assert carry(source, Box(np.random.default_rng(0))).value.random() == source.value.random()


def test_a_long_history_is_one_array():
    history = [np.full(2, n) for n in range(500)]
    assert len(capture(Box(history)).arrays) == 1
    np.testing.assert_equal(carry(Box(history), Box([])).value, history)


def test_undeclared_state_is_named():
    with pytest.raises(TypeError, match=r"Box\.value\.part is a set"):
        capture(Box({"part": set()}))
