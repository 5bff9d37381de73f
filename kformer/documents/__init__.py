"""gettext catalogues and subtitle files in, the same files translated out. Nothing here needs Keras."""
