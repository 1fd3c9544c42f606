"""Handling text, with no knowledge of databases or reports.

On the way out, `wording` phrases counts and lists, `escaping` makes other people's text inert in
a terminal or in Markdown, and `terminal` wraps and colours the escaped lines. On the way in,
`sql_tokens` cuts SQL into statements and tokens; it also quotes names and strings.
"""
