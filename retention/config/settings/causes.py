from retention.config.environment import bad_setting, env

_names = env.str("RETENTION_LIBRARY_PREFIXES", "").replace(",", " ").split()
RETENTION_LIBRARY_PREFIXES = [name.removesuffix(".") for name in _names]
if not all(part.isidentifier() for name in RETENTION_LIBRARY_PREFIXES for part in name.split(".")):
    raise bad_setting(
        "RETENTION_LIBRARY_PREFIXES",
        "write namespaces or types with no wildcards, separated by commas, such as Acme.Shared,Quartz.",
    )
