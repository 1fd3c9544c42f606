"""The doctor's answer as text, Markdown and HTML. Each renders the scrubbed JSON."""
