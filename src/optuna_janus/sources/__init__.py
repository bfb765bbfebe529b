"""Tables and storages as studies."""
