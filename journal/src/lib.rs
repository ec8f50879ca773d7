//! Reads systemd journal files.
