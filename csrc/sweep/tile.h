/* See cuts.h for the contract. Each lane holds one end. */
#include "cuts.h"
#include "vector.h"

TILE void best_cuts(const Sweep *sweep, ptrdiff_t low, ptrdiff_t high, ptrdiff_t before, ptrdiff_t stride,
                    ptrdiff_t last, double penalty) {
    const double *mass = sweep->mass, *moment = sweep->moment, *value = sweep->value;
    for (int group = 0; group < CUTS_ENDS && before < last; group += HALF, before += HALF * stride) {
        ptrdiff_t end[HALF];
        doubles masses = {0}, moments = {0}, least = (doubles){0} + __builtin_inf();
        register_bits cut = (register_bits){0} + low, best = cut;
        int whole = stride == 1 && before + HALF <= last;
        if (whole) {
            masses = *(const doubles *)(mass + before + 1), moments = *(const doubles *)(moment + before + 1);
        } else {
            UNROLL for (int j = 0; j < HALF; j++) {
                end[j] = before + (j + 1) * stride < last ? before + (j + 1) * stride : last;
                masses[j] = mass[end[j]], moments[j] = moment[end[j]];
            }
        }
        for (ptrdiff_t a = low; a <= high; a++, cut += 1) {
            doubles own = moments - moment[a], total = value[a] - own * own / (masses - mass[a]);
            register_bits better = total < least;
            best = (better & cut) | (~better & best);
#if ISA_X86
            least = X86(min_pd)(total, least);
#else
            least = (doubles)((better & (register_bits)total) | (~better & (register_bits)least));
#endif
        }
        least += penalty;
        if (whole) {
            *(doubles *)(sweep->value + before + 1) = least;
            memcpy(sweep->last_cut + before + 1, &best, sizeof best);
        } else {
            UNROLL for (int j = 0; j < HALF; j++) sweep->value[end[j]] = least[j], sweep->last_cut[end[j]] = best[j];
        }
    }
}

const best_cuts_tile ISA_NAMED(best_cuts) = best_cuts;
