# Only for cimport: see _guess.pxd.
