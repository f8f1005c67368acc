# Only for cimport: see _moves.pxd.
