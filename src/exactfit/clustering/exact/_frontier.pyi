# Only for cimport: see _frontier.pxd.
