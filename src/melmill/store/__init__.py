"""A prepared corpus on disk; docs/store-format.md describes it."""
