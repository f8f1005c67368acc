# Only for cimport: see _cover.pxd.
