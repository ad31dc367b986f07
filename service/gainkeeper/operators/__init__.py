"""Operator types, the precedence of their settings, tuning rules and leases."""
