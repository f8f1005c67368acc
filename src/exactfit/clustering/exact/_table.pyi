# Only for cimport: see _table.pxd.
