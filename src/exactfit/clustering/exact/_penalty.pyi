# Only for cimport: see _penalty.pxd.
