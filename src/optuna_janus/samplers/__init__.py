"""The public samplers: thin glue between ``study`` and ``search``."""
