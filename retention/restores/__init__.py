"""Asking for deleted jobs back. The run engine does the work."""
