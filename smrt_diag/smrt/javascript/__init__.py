"""Reading JavaScript and TypeScript without running it."""
