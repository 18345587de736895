"""The gate's checks: pytest tests with an id and a remedy, one topic a file, one folder a group."""
