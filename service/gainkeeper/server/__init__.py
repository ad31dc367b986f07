"""The process around the application: settings, tokens, logs and the listening socket."""
