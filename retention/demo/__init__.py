"""The `demo` command's throwaway installation, and what has happened in it when it opens."""
