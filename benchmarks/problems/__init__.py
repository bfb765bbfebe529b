"""What is optimised: models, data and search spaces."""
