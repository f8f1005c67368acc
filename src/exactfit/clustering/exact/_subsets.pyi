# Only for cimport: see _subsets.pxd.
