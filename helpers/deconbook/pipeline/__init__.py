"""One analysis, its checks, tables and report. The command line and the app are thin over it."""
