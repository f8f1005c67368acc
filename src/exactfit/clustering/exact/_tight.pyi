# Only for cimport: see _tight.pxd.
