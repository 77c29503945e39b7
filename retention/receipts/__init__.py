"""The signed record of a run that deleted DLQ rows."""
