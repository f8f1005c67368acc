/* The tiles of boxes.h, with one point in each lane. */
#include "boxes.h"
#include "vector.h"

#define AT(array) (*(doubles *)((array) + i))

HELPER doubles where(register_bits mask, doubles values) { return (doubles)(mask & (register_bits)values); }
HELPER doubles magnitude(doubles values) { return (doubles)((register_bits)values & INT64_MAX); }

TILE double screen(const BoxPoints *points, const double *middle, const double *half, double leeway, double shrink,
                   const BoxScratch *scratch) {
    const BoxPoints in = *points;
    const BoxScratch out = *scratch;
    doubles size = {0};
    for (ptrdiff_t i = 0; i < in.count; i += HALF) {
        doubles nearest = {0}, farthest = {0}, central = {0};
        for (ptrdiff_t axis = 0; axis < in.axes; axis++) {
            doubles offset = magnitude(AT(in.coordinates + axis * in.stride) - middle[axis]);
            doubles outside = where((register_bits)(offset > half[axis]), offset - half[axis]);
            nearest += outside * outside;
            farthest += (offset + half[axis]) * (offset + half[axis]);
            central += offset * offset;
        }
        doubles price = AT(in.price), weight = AT(in.weight);
        weight = where((register_bits)(weight * (price - shrink * nearest) >= -leeway), weight);
        AT(out.weight) = weight;
        AT(out.worst) = shrink * price - farthest;
        AT(out.base) = price - central;
        size += weight * (price + farthest);
    }
    return sum_lanes(size);
}

TILE BoxTotals weigh(const BoxPoints *points, const double *middle, const double *tilt, double bonus,
                     const BoxScratch *scratch) {
    const BoxPoints in = *points;
    const BoxScratch out = *scratch;
    doubles profit = {0}, mass = {0}, base = {0};
    for (ptrdiff_t i = 0; i < in.count; i += HALF) {
        doubles lean = {0};
        for (ptrdiff_t axis = 0; axis < in.axes; axis++)
            lean += tilt[axis] * (AT(in.coordinates + axis * in.stride) - middle[axis]);
        doubles surplus = AT(out.base) + 2 * lean + bonus;
        doubles active = where((register_bits)(surplus > 0), AT(out.weight));
        AT(out.surplus) = surplus;
        AT(out.active) = active;
        profit += active * surplus;
        mass += active;
        base += active * AT(out.base);
    }
    return (BoxTotals){sum_lanes(profit), sum_lanes(mass), sum_lanes(base)};
}

TILE void add_offsets(const BoxPoints *points, const double *middle, const BoxScratch *scratch, double *sums) {
    const BoxPoints in = *points;
    for (ptrdiff_t axis = 0; axis < in.axes; axis++) {
        doubles sum = {0};
        for (ptrdiff_t i = 0; i < in.count; i += HALF)
            sum += AT(scratch->active) * (AT(in.coordinates + axis * in.stride) - middle[axis]);
        sums[axis] += sum_lanes(sum);
    }
}

const BoxTiles ISA_NAMED(box_tiles) = {screen, weigh, add_offsets};
