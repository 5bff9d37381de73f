"""gettext catalogues: .po and .pot."""
