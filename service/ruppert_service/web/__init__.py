"""The service over HTTP: the API, downloads, metrics and the web page."""
