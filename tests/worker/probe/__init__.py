"""An app of tasks and chores that leave marks in the working folder, for tests of the real worker."""
