"""Models that Optimize has made, beside peers that run the originals."""
