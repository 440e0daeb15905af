"""Default limits, apart from the settings so that `--help` can show them without Django."""

REQUEST_BYTES = "1G"
UPLOAD_BYTES = "64G"
CACHE_BYTES = "20G"
