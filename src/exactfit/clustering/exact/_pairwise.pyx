"""The vector tiles of csrc/pairwise, for this processor."""

cdef extern from "pairwise/pairwise.h":
    const PairwiseTiles *choose_pairwise_tiles()


tiles = choose_pairwise_tiles()
