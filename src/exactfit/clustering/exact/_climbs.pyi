# Only for cimport: see _climbs.pxd.
