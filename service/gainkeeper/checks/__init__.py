"""Checking whatever files a user has, for the command line and the API alike."""
