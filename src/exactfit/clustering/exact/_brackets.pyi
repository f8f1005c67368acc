# Only for cimport: see _brackets.pxd.
