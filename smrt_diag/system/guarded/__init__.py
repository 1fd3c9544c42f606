"""The one place where a project's code runs: a child process that can reach no database.

`launch` is the parent's side. The other modules run on the project's own interpreter, which need
not have smrt-diag. So they, and each job that they run, keep to Python 3.8 and the standard
library, and import each other by relative names only.

| Module | In the child |
|---|---|
| `child`, `job` | Reads the request, puts up the guards, runs the job and answers |
| `kernel` | Has Linux refuse connections and writes, whichever code asks |
| `barriers` | Stops the same in Python, on any system, with an error that `skipping` knows |
| `overlay` | Sends writes to a scratch folder, so that code which logs or makes folders works |
| `skipping` | Passes over each statement that was stopped, so that the rest is still imported |
| `failures` | Describes an error, with its place and without the values of settings |
| `places` | Tells the project's code from libraries |

They guard against ordinary code that does its work on import. They are no sandbox for hostile code.
"""
