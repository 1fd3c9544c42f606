"""What a tool is: a typed function with checked arguments, which answers and never raises.

`table` lists every tool; `tool` wraps its function; `arguments` and `signature` describe and check
what it takes. None of these imports pydantic until a call needs it, since that takes 0.1 s.
"""
