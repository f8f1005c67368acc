/* The tile of screen.h, with one point in each lane. */
#include "screen.h"
#include "vector.h"

#define AT(array) (*(floats *)((array) + l))

TILE int branch(const ScreenForm *form, ScreenNode *node, float *joined) {
    const int n = form->n, stride = form->stride, start = node->first & -LANES;
    const float *weight = form->weight, *alone = form->alone;
    float *pull = node->pull, *share = node->share;
    const floats zero = {0}, room = splat(node->room);

    floats by_suffix = zero, by_pairs = zero;
    for (int l = start; l < n; l += LANES) {
        by_suffix += lesser(AT(pull) + room * AT(weight), zero);
        by_pairs += lesser(AT(pull) + AT(share), zero);
    }
    const float value = node->value * form->shrink;
    const float suffix_lack = -sum_floats(by_suffix) - value, pair_lack = -sum_floats(by_pairs) - value;
    if (suffix_lack <= 0 || pair_lack <= 0) return -1;

    const float suffix_limit = suffix_lack / form->shrink, pair_limit = pair_lack / form->shrink, leeway = node->leeway;
    int leaving[SCREEN_POINTS], count = 0, kept[SCREEN_POINTS / 32 + 1], kept_count = 0;
    for (int word = start; word < n; word += 64) {
        uint64_t drop = 0, keep = 0;
        for (int l = word; l < n && l < word + 64; l += LANES) {
            const floats h = AT(pull), both = h + AT(share);
            const ints out = (h + room * AT(weight) > suffix_limit) | (both > pair_limit) |
                             (both + AT(share) > AT(alone) + leeway);
            const unsigned candidates = lane_bits(h < SCREEN_OUT / 2), going = lane_bits(out);
            AT(pull) = (floats)choose(out, (ints)splat(SCREEN_OUT), (ints)h);
            drop |= (uint64_t)(candidates & going) << (l - word);
            keep |= (uint64_t)(candidates & ~going) << (l - word);
        }
        for (; drop; drop &= drop - 1) leaving[count++] = word + __builtin_ctzll(drop);
        for (int turn = 0; turn < 2; turn++, keep &= keep - 1) {
            kept[kept_count] = word + __builtin_ctzll(keep | (uint64_t)1 << 63);
            kept_count += keep != 0;
        }
    }
    if (!kept_count) return -1;

    const int taken = kept[0], next = node->first = kept_count > 1 ? kept[1] : n;
    *joined = pull[taken];
    if (next == n) return taken;
    float dropped = 0;
    for (int d = 0; d < count; d++) {
        const float *release = form->release + leaving[d] * stride;
        for (int l = next & -LANES; l < n; l += LANES) AT(share) += AT(release);
        dropped += weight[leaving[d]];
    }
    node->dropped = dropped;
    const float *pair = form->pair + taken * stride, *release = form->release + taken * stride;
    const ints lane = {EACH_LANE(LANE_ITSELF, 0)};
    for (int l = next & -LANES; l < n; l += LANES) {
        const floats h = (floats)choose(lane + l == taken, (ints)splat(SCREEN_OUT), (ints)AT(pull));
        AT(pull) = h;
        AT(pull + 2 * stride) = h + AT(pair);
        AT(share + 2 * stride) = AT(share) += AT(release);
    }
    return taken;
}

const ScreenTiles ISA_NAMED(screen_tiles) = {branch};
