"""Django looks here for the formats of each language; see FORMAT_MODULE_PATH."""
