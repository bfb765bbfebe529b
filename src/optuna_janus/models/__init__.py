"""Pure fits on arrays. Nothing here keeps state between trials."""
