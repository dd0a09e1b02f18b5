EXTRA_DIST += contrib/api/generate.py
EXTRA_DIST += contrib/api/table.py
