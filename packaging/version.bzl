"""The release's number, for the command, the packages and the manual pages."""

VERSION = "0.2.0"
