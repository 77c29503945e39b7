"""An app that only the fault tests install. It wraps the product's functions from outside."""
