# Only for cimport: see _distances.pxd.
