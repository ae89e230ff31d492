"""Reads the YAML files that people write into checked values, and reports every error at its line.

A file passes through these steps:

1. `text.read_text` decodes it.
2. `document.read_document` parses it into a `node.YamlNode` whose scalars are all text.
3. `shape.validate` checks a node against a pydantic model, whose fields have the types of `values`.

Errors gather in the file's `errors.ErrorList`, which raises them together as one `InvalidFile`.
"""
