"""What a user wrote: a study file's settings, protocol and searches, and their validation."""
