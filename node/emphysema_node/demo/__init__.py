"""The round trip on loopback, and the generated chest that it sends."""
