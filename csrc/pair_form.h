/* The reduced cost of a cluster as a quadratic form in its members, which both searches for columns are built on.
 *
 * Let a cluster S have mass W(S), and its members weights w_i, prices P_i for their whole weight, and squared distances
 * D_ij. Its reduced cost f(S) is its sum of squares less its prices, and in any dimension
 *
 *     q(S) = W(S) f(S) = sum over pairs of Q_ij - sum of w_i P_i,    Q_ij = w_i w_j D_ij - w_i P_j - w_j P_i.
 *
 * clustering/exact/_subsets.pyx searches it with bit masks and vector tiles, for up to 128 points and in microseconds.
 * clustering/bounds/prices/_pairs.pyx searches it with lists of candidates, for thousands, in pieces that threads share. */
#ifndef EXACTFIT_PAIR_FORM_H
#define EXACTFIT_PAIR_FORM_H

/* Q_ij, for scalars or vectors. */
#define PAIR_COEFFICIENT(w_i, P_i, w_j, P_j, D) ((w_j) * ((w_i) * (D) - (P_i)) - (w_i) * (P_j))

#endif
