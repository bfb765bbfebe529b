"""What earlier studies say about this one."""
