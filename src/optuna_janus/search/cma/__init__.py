"""CMA-ES with elites, CMIX members and screening."""
