/* From scores to candidates. */

/* Infinite or NaN for a row whose norm is, which makes every target a candidate. The constants cover underflow. */
HELPER floats margin_of(floats squared_norm, const Margin *margin) {
    floats x = root(squared_norm + 1e-30f);
    floats c = lesser(splat(margin->largest), margin->slope * x + margin->base);
    return (margin->cross * x + margin->square * c) * c + margin->direct * (x + c) * (x + c) + 1e-30f;
}

/* A score is half a squared distance, less a constant of the row. If a segment's ends score a and b, and h is half
 * its squared length, the point a share t along it scores (1 - t) a + t b - t (1 - t) h. The weights of a and b sum
 * to one, so their errors do not grow, however short the segment is. A segment whose nearest point is surely its
 * start drops out, since the one before holds that point too and would only tie with it. */
TILE void segments(const float *half_squares, int count, const Margin *margin, Panel *panel, float *scores) {
    const floats never = splat(__builtin_inff());
    floats *score = (floats *)scores, corner[STRIPS], least[STRIPS], rising[STRIPS];
    memcpy(corner, panel->corner, sizeof corner);
    UNROLL for (int s = 0; s < STRIPS; s++) least[s] = never, rising[s] = -margin_of(((floats *)panel->norms)[s], margin);
    for (int j = 0; j < count; j++, score += STRIPS) {
        float h = half_squares[j], reciprocal = 0.5f / (h + 1e-30f);
        UNROLL for (int s = 0; s < STRIPS; s++) {
            floats end = score[s], slope = corner[s] - end + h;
            floats t = lesser(greater(slope * reciprocal, splat(0)), splat(1));
            score[s] = (floats)choose(slope < rising[s], (ints)never, (ints)(corner[s] - t * (slope - t * h)));
            least[s] = lesser(least[s], score[s]);
            corner[s] = end;
        }
    }
    memcpy(panel->corner, corner, sizeof corner);
    memcpy(panel->least, least, sizeof least);
}

HELPER int list_doubts(const floats *scores, int count, floats limit, unsigned unsure, int top, Doubt *doubts) {
    int listed = 0;
    for (int j = 0; j < count; j++)
        for (unsigned bits = unsure & ~lane_bits(scores[j * STRIPS] > limit); bits; bits &= bits - 1)
            doubts[listed++] = (Doubt){top + __builtin_ctz(bits), j};
    return listed;
}

TILE int select_winners(const float *all_scores, int count, ptrdiff_t first_target, int rows, const Margin *margin,
                        Panel *panel, Doubt *doubts) {
    /* Each candidate j adds MAX_SLAB + j to its row's tally, so a tally below 2 MAX_SLAB names the only one. */
    const floats *scores = (const floats *)all_scores;
    floats limit[STRIPS], *best = (floats *)panel->best, *least = (floats *)panel->least;
    ints tally[STRIPS], step = splat_int(MAX_SLAB);
    UNROLL for (int s = 0; s < STRIPS; s++) {
        floats lowest = first_target ? lesser(best[s], least[s]) : least[s];
        limit[s] = lowest + margin_of(((floats *)panel->norms)[s], margin), tally[s] = (ints){0};
    }
    for (int j = 0; j < count; j++, step += 1)
        UNROLL for (int s = 0; s < STRIPS; s++)
            tally[s] = add_unless_above(tally[s], step, scores[j * STRIPS + s], limit[s]);

    int listed = 0;
    UNROLL for (int s = 0; s < STRIPS; s++) {
        ints holds = {0}; /* whether the earlier winner is still a candidate */
        if (first_target) holds = ~(best[s] > limit[s]);
        ints unsure = (tally[s] >= 2 * MAX_SLAB) | (holds & (tally[s] > 0));
        ints *winner = (ints *)panel->winner + s;
        *winner = choose(holds, *winner, unsure | (tally[s] + (int32_t)(first_target - MAX_SLAB)));
        best[s] = first_target ? lesser(best[s], least[s]) : least[s];
        unsigned bits = lane_bits(unsure & ((ints){EACH_LANE(LANE_ITSELF, 0)} < rows - s * LANES));
        if (bits) listed += list_doubts(scores + s, count, limit[s], bits, s * LANES, doubts + listed);
    }
    return listed;
}

/* The least score of a group of targets is one target's, so the `ranks` lowest of those bound the lowest of all. With
 * four groups for each rank, about one candidate in eight is listed in vain. */
HELPER void update_leaders(const floats *scores, int count, int ranks, floats *leaders) {
    int groups = 4 * ranks < count ? 4 * ranks : count;
    for (int group = 0; group < groups; group++) {
        floats least[STRIPS];
        UNROLL for (int s = 0; s < STRIPS; s++) least[s] = scores[group * STRIPS + s];
        for (int j = group + groups; j < count; j += groups)
            UNROLL for (int s = 0; s < STRIPS; s++) least[s] = lesser(least[s], scores[j * STRIPS + s]);
        for (int rank = 0; rank < ranks; rank++)
            UNROLL for (int s = 0; s < STRIPS; s++) {
                floats leader = leaders[rank * STRIPS + s];
                leaders[rank * STRIPS + s] = lesser(leader, least[s]), least[s] = greater(leader, least[s]);
            }
    }
}

TILE void shortlist(const float *all_scores, int count, ptrdiff_t first_target, int ranks, const Margin *margin,
                    const Panel *panel, float *all_leaders, int32_t *lists, int32_t *listed) {
    const floats *scores = (const floats *)all_scores;
    floats *leaders = (floats *)all_leaders, limit[STRIPS];
    if (!first_target)
        for (int i = 0; i < ranks * STRIPS; i++) leaders[i] = splat(__builtin_inff());
    update_leaders(scores, count, ranks, leaders);
    UNROLL for (int s = 0; s < STRIPS; s++)
        limit[s] = leaders[(ranks - 1) * STRIPS + s] + margin_of(((const floats *)panel->norms)[s], margin);

    /* Each row gathers its candidates among 32 targets as bits, so that few branches depend on the scores. */
    memset(listed, 0, STRIPS * LANES * sizeof *listed);
    for (int start = 0; start < count; start += 32) {
        ints marks[STRIPS] = {{0}};
        for (int j = start; j < start + 32 && j < count; j++) {
            ints bit = splat_int((int32_t)(1u << (j - start)));
            UNROLL for (int s = 0; s < STRIPS; s++) marks[s] |= bit & ~(scores[j * STRIPS + s] > limit[s]);
        }
        uint64_t marked = 0;
        UNROLL for (int s = 0; s < STRIPS; s++) marked |= (uint64_t)lane_bits(marks[s] != 0) << s * LANES;
        uint32_t bits_of[STRIPS * LANES];
        memcpy(bits_of, marks, sizeof marks);
        while (marked) {
            int row = __builtin_ctzll(marked);
            lists[row * count + listed[row]++] = (int32_t)first_target + start + __builtin_ctz(bits_of[row]);
            bits_of[row] &= bits_of[row] - 1;
            marked &= marked - !bits_of[row];
        }
    }
}
