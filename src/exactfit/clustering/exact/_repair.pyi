# Only for cimport: see _repair.pxd.
