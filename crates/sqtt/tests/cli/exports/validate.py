"""Checks JSON documents against a schema, and prints what is wrong with each."""

import json
import sys
from pathlib import Path

from jsonschema import Draft202012Validator

schema, documents = (json.loads(Path(name).read_text()) for name in sys.argv[1:])
Draft202012Validator.check_schema(schema)
# A field that the schema does not describe is a fault too.
validator = Draft202012Validator({**schema, "unevaluatedProperties": False})
errors = (error for document in documents for error in validator.iter_errors(document))
print(json.dumps([f"{error.json_path}: {error.message[-300:]}" for error in errors]))
