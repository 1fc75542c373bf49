"""From recordings to cleaner recordings."""
