"""What all pages and API routes share: access rules, errors, template tags and static files."""
