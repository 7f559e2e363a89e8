"""The typed, structured IR and the records that describe a kernel."""
