"""The registry as a YAML file: `vinoteca export --registry` and `vinoteca apply`.

`format/` reads and writes the file, `planning` compares it with the registry, and `applying` makes
the changes. The registry is reached only through its REST API.
"""
