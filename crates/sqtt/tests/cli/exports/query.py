"""Runs SQL in DuckDB, from within a folder, and prints the rows of each statement."""

import json
import os
import sys

import duckdb

os.chdir(sys.argv[1])
connection = duckdb.connect()
print(json.dumps([connection.execute(sql).fetchall() for sql in sys.argv[2:]]))
