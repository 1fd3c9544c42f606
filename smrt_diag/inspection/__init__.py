"""`inspect-schema`: the live schema, for people, agents and other tools.

`selection` chooses tables, `description` turns them into the public types of `results`, and `dump`
has the repair planner write their SQL.
"""
