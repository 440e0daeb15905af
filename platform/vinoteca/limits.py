"""Default limits, apart from the settings so that `--help` can show them without Django."""

REQUEST_BYTES = 1 << 30
UPLOAD_BYTES = 64 << 30
