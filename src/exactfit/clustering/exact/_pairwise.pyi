# Only for cimport: see _pairwise.pxd.
