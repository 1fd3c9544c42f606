"""What is done to the text of SQL files before an engine reads it, and where it declares what."""
