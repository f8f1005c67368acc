# Only for cimport: see _master.pxd.
