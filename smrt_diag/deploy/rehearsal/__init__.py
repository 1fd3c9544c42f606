"""Working out effects for an engine that can run statements in an empty copy of the schema.

The copy (`stage`) tells what the catalog refuses and what the tables look like afterwards. What
happens to the rows is kept as SELECTs over the live tables (`rows`), which are only ever counted.
"""
