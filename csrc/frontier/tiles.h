/* The tiles that frontier.h declares. */
#include "frontier.h"
#include "vector.h"

#define AT(pointer) (*(floats *)(pointer))
#define LANE_NUMBERS ((ints){EACH_LANE(LANE_ITSELF, 0)})
#define GROUP (LANES == 16 ? 4 : 3) /* one lookup sums over this many places */
#define WORD (32 / GROUP * GROUP)   /* the places in one row of bits */
#define TINY 1e-30f

/* Calls f(..., k) with k as a constant. */
#define FOR_EACH_K(result, f, ...) \
    UNROLL for (int k = 2; k <= FRONTIER_CLUSTERS; k++) if (frontier->k == k) result = f(__VA_ARGS__, k)

HELPER floats pick(ints mask, floats yes, floats no) { return (floats)choose(mask, (ints)yes, (ints)no); }

TILE void load(Frontier *f, const double *distance, const double *weight, int stride, double scale) {
    const int n = f->n;
    float apart[FRONTIER_PADDED];
    floats pairs = {0}, mass = {0};
    for (int j = 0; j < n; j += LANES) {
        int high = j + HALF < stride ? j + HALF : j; /* whatever is read there gets no weight */
        ints real = LANE_NUMBERS + j < n;
        floats w = pick(real, narrow(*(const doubles *)(weight + j), *(const doubles *)(weight + high)), splat(0));
        floats link = {0};
        for (int i = 0; i < n; i++) {
            const double *row = distance + i * stride;
            floats d = narrow(*(const doubles *)(row + j) * scale, *(const doubles *)(row + high) * scale);
            AT(f->distance[i] + j) = d = pick(real, d, splat(0));
            link += (float)weight[i] * d;
        }
        AT(f->weight + j) = w, pairs += w * link, mass += w;
        AT(apart + j) = pick(real, w * link + TINY, splat(-1));
        *(ints *)(f->place + j) = (ints){0};
    }
    f->spread = sum_floats(pairs) / (2 * sum_floats(mass));
    for (int place = 0; place < n; place++) {
        floats top = splat(-1);
        for (int j = 0; j < n; j += LANES) /* the point's number rides in the low bits */
            top = greater(top, (floats)(((ints)AT(apart + j) & -FRONTIER_PADDED) | (LANE_NUMBERS + j)));
        int point = f->order[place] = ((ints)greatest_lane(top))[0] & (FRONTIER_PADDED - 1);
        for (int j = 0; j < n; j += LANES) {
            floats nearer = lesser(AT(apart + j), AT(f->weight + j) * AT(f->distance[point] + j) + TINY);
            AT(apart + j) = pick(LANE_NUMBERS + j == point, splat(-1), nearer);
        }
        f->place[point] = place;
    }
    memset(f->order + n, 0, GROUP * sizeof *f->order);
}

/* Put the weights `left`, of the points from j, in the rows of `share` where their scores are least. */
HELPER void assign(Frontier *f, int j, const floats *score, floats left, int k) {
    floats least = score[0];
    UNROLL for (int c = 1; c < k; c++) least = lesser(least, score[c]);
    UNROLL for (int c = 0; c < k; c++) {
        floats taken = pick((score[c] <= least) | -(c == k - 1), left, splat(0));
        AT(f->share[c] + j) = taken, left -= taken;
    }
}

/* Lloyd's algorithm on the distances, with half of Hartigan's correction. */
HELPER float guess_with(Frontier *f, int first, int k) {
    const int n = f->n, fresh = first == 0;
    float link[FRONTIER_CLUSTERS][FRONTIER_PADDED], best = __builtin_inff();
    floats score[FRONTIER_CLUSTERS];
    for (int j = 0; j < n; j += LANES) {
        UNROLL for (int c = 0; c < k; c++) {
            if (fresh) score[c] = AT(f->distance[f->order[c]] + j);
            else score[c] = -AT(f->home[c] + j);
        }
        assign(f, j, score, pick(*(ints *)(f->place + j) >= first, AT(f->weight + j), splat(0)), k);
    }
    for (int rounds = fresh ? 1 + n / 5 : 2;; rounds--) {
        floats pairs[FRONTIER_CLUSTERS], masses[FRONTIER_CLUSTERS];
        UNROLL for (int c = 0; c < k; c++) pairs[c] = masses[c] = splat(0);
        for (int j = 0; j < n; j += LANES) {
            UNROLL for (int c = 0; c < k; c++) score[c] = splat(0);
            for (int i = 0; i < n; i++)
                UNROLL for (int c = 0; c < k; c++) score[c] += f->share[c][i] * AT(f->distance[i] + j);
            UNROLL for (int c = 0; c < k; c++) {
                AT(link[c] + j) = score[c];
                pairs[c] += AT(f->share[c] + j) * score[c], masses[c] += AT(f->share[c] + j);
            }
        }
        float mass[FRONTIER_CLUSTERS], cost[FRONTIER_CLUSTERS], total = 0;
        UNROLL for (int c = 0; c < k; c++) {
            mass[c] = sum_floats(masses[c]) + TINY;
            total += cost[c] = sum_floats(pairs[c]) / (2 * mass[c]);
        }
        if (!(total < best) || rounds == 1) return total < best ? total : best;
        best = total;
        for (int j = 0; j < n; j += LANES) {
            floats w = pick(*(ints *)(f->place + j) >= first, AT(f->weight + j), splat(0));
            UNROLL for (int c = 0; c < k; c++)
                score[c] = (AT(link[c] + j) - cost[c]) / (mass[c] + w / 2 - AT(f->share[c] + j));
            assign(f, j, score, w, k);
        }
    }
}

TILE float guess(Frontier *frontier, int first) {
    float cost = 0;
    FOR_EACH_K(cost, guess_with, frontier, first);
    if (first == 0) memcpy(frontier->home, frontier->share, frontier->k * sizeof frontier->home[0]);
    return cost;
}

/* links[g][S] = the sum of w_i w_j D_ij, for i at `place`, over the places j of group g that are in S. */
HELPER void tabulate_links(const Frontier *f, int first, int place, floats *links) {
    const int point = f->order[place];
    for (int g = first / GROUP; g * GROUP < place; g++) {
        floats sum = {0};
        UNROLL for (int b = 0; b < GROUP; b++) {
            int other = f->order[g * GROUP + b];
            float link = f->weight[other] * f->distance[point][other];
            sum += __builtin_convertvector(LANE_NUMBERS >> b & 1, floats) * link;
        }
        links[g] = sum * f->weight[point];
    }
}

/* `rows` counts the rows of bits in use, and is a constant, as k is. */
HELPER int expand_with(Frontier *f, const floats *links, int first, int place, float cutoff, int rows, int k) {
    float (*in)[FRONTIER_ROW] = f->nodes[f->level], (*out)[FRONTIER_ROW] = f->nodes[!f->level];
    const float weight = f->weight[f->order[place]];
    const int count = f->count, groups = (place + GROUP - 1) / GROUP;
    int made = 0;
    for (int node = 0; node < count && made <= FRONTIER_NODES; node += LANES) {
        floats state[4 * FRONTIER_CLUSTERS], joined[FRONTIER_CLUSTERS], cost[FRONTIER_CLUSTERS];
        UNROLL for (int r = 0; r < (2 + rows) * k; r++) state[r] = AT(in[r] + node);
        UNROLL for (int c = 0; c < k; c++) joined[c] = splat(0), cost[c] = state[c] / (state[k + c] + TINY);
        UNROLL for (int r = 0; r < rows; r++) {
            int start = first / GROUP > r * WORD / GROUP ? first / GROUP : r * WORD / GROUP;
            for (int g = start; g < groups && g < (r + 1) * WORD / GROUP; g++)
                UNROLL for (int c = 0; c < k; c++)
                    joined[c] += look_up(links[g], (words)state[(2 + r) * k + c] >> (g * GROUP - r * WORD));
        }
        UNROLL for (int c = 0; c < k; c++) joined[c] += state[c]; /* last, which keeps chains of roundings short */
        unsigned open = count - node >= LANES ? (1u << LANES) - 1 : (1u << (count - node)) - 1;
        UNROLL for (int c = 0; c < k; c++) {
            floats room = splat(cutoff), mass = state[k + c] + weight;
            UNROLL for (int other = 0; other < k; other++) if (other != c) room -= cost[other];
            unsigned kept = lane_bits(joined[c] <= room * mass) & open;
            open &= lane_bits(state[k + c] > 0); /* empty clusters are all alike */
            Packing packing = packing_of(kept);
            UNROLL for (int r = 0; r < (2 + rows) * k; r++) {
                floats child = state[r];
                if (r == c) child = joined[c];
                if (r == k + c) child = mass;
                if (r == (1 + rows) * k + c) child = (floats)((words)child | 1u << (place - (rows - 1) * WORD));
                AT(out[r] + made) = packed(child, packing);
            }
            made += __builtin_popcount(kept);
        }
    }
    f->level = !f->level, f->count = made;
    return made <= FRONTIER_NODES;
}

TILE int expand(Frontier *frontier, int first, int place, float cutoff) {
    const int k = frontier->k;
    floats links[FRONTIER_PADDED / GROUP + 1];
    if (place == first) { /* one node, with no labels */
        frontier->level = 0, frontier->count = 1;
        for (int r = 0; r < 4 * k; r++) AT(frontier->nodes[0][r]) = splat(0);
    } else if (place == WORD) {
        for (int r = 3 * k; r < 4 * k; r++)
            memset(frontier->nodes[frontier->level][r], 0, 4 * (frontier->count + LANES));
    }
    tabulate_links(frontier, first, place, links);
    int fits = 0;
    if (place < WORD) {
        FOR_EACH_K(fits, expand_with, frontier, links, first, place, cutoff, 1);
    } else {
        FOR_EACH_K(fits, expand_with, frontier, links, first, place, cutoff, 2);
    }
    return fits;
}

TILE float costs(const Frontier *f, float *out) {
    floats least = splat(__builtin_inff());
    for (int node = 0; node < f->count; node += LANES) {
        floats total = {0};
        for (int c = 0; c < f->k; c++)
            total += AT(f->nodes[f->level][c] + node) / (AT(f->nodes[f->level][f->k + c] + node) + TINY);
        AT(out + node) = total;
        least = lesser(least, pick(LANE_NUMBERS + node < f->count, total, least));
    }
    return -greatest_lane(-least)[0];
}

TILE void labels(const Frontier *f, int node, int *label) {
    uint64_t members[FRONTIER_CLUSTERS];
    for (int c = 1; c < f->k; c++) {
        uint32_t low, high = 0;
        memcpy(&low, &f->nodes[f->level][2 * f->k + c][node], 4);
        if (f->n > WORD) memcpy(&high, &f->nodes[f->level][3 * f->k + c][node], 4);
        members[c] = low | (uint64_t)high << WORD;
    }
    for (int i = 0; i < f->n; i++) {
        label[i] = 0;
        for (int c = 1; c < f->k; c++) label[i] += c * (members[c] >> f->place[i] & 1);
    }
}

const FrontierTiles ISA_NAMED(frontier) = {load, guess, expand, costs, labels};
