"""What a stored study can tell, with no further evaluation."""
