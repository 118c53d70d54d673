import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from tissue.lattice.grid import Grid


@given(st.lists(st.integers(1, 12), min_size=3, max_size=3), st.integers(0, 99))
def test_neighbor_counts_match_a_convolution(shape, seed):
    grid, box = Grid(shape, 20), np.ones((3, 3, 3), int)
    grid.inside(grid.content)[...] = content = np.random.default_rng(seed).integers(0, 5, shape)
    counts, box[1, 1, 1] = np.empty_like(grid.content), 0
    grid.count_neighbors(2, 3, counts)
    expected = ndimage.convolve(np.isin(content, [2, 3]).astype(int), box, mode="constant")
    np.testing.assert_array_equal(grid.inside(counts), expected)
