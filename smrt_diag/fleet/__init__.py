"""Many databases, or many schemas of one, against one source.

`members` finds the databases, `run` visits each target, `checks` asks it one of the three
questions, and `results` groups the targets that gave the same answer.
"""
