"""The service's side of the web console: who may do what, and the operations behind each page."""
