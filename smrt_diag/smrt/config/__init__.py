"""`smrt.config.*`, as JSON or as a script that is parsed and never run."""
