"""One module per input layout.

A `format` of a built-in dataset's source.yaml is an entry of `registry.READERS`. A layout that is
detected in a custom dataset is an entry of `ingest.LAYOUTS`.
"""
