"""All the policies as one file, to keep in git: reading and writing it, its plan, and applying that."""
