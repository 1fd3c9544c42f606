"""The project tools: what an s-m-r-t workspace's files say, with no database and no Node.

`tools` declares the tools, `resources` the MCP resources and prompts, and `results` the shape of
their answers. Behind them, from the files up:

- Finding packages. `workspace` finds the root and its members, with the patterns of `globs`.
  A `package.Package` reads one package's files, when they are first needed.
- Finding models. `objects` takes a package's classes from its knowledge artifact, manifest or
  source, each as a `models.Model`. `index.WorkspaceIndex` holds every package with its models.
- Answers from the index. `reflection` counts, and `freshness` (with `precision`) finds what is
  out of date. `review` looks at changed files, and `impact` at the tables that they alter.
  `context` gathers what bears on a task: `selection` chooses it by the caller's `words`, and
  `bundle` writes it as Markdown.
- Answers that need no index. `inventory` lists one package's objects as `object_records`, `audit`
  checks imports, `scaffold` writes the class that a `class_spec` asks for, and `agent_skills`
  serves the guides in `skills/`.
- Helpers: `git`, `hashes`, `literals`, `loose_json`, `markdown` and `syntax`.

"Object" is s-m-r-t's word for a model class. A knowledge artifact is the smrt-knowledge.json that
its build writes. A package is "authored" if it belongs to the workspace, and else "installed".
"""
