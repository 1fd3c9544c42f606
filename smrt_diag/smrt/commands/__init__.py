"""The commands that only an s-m-r-t project has, and the demo."""
