# Only for cimport: see _suffixes.pxd.
