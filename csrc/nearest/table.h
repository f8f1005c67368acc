#include "vector.h"

#include "tiles.h"

#include "measure.h"
#include "few.h"
#include "pack.h"
#include "products.h"
#include "select.h"
#include "sparse.h"

const NearestTiles ISA_NAMED(nearest) = {
    TILE_ISA, LANES, FAST_INTEGER_PRODUCTS, restage, pack, quantize, products, segments, select_winners, shortlist,
    measure, measure_few, rough_distances, search_sparse,
};
