"""What `inspect` shows: descriptions, annotated listings, counts and foreign binaries."""
