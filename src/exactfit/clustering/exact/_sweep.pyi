# Only for cimport: see _line.pxd.
