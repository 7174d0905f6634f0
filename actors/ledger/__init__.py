"""The only writer of SQLite. Each feature is a module of named, checked transactions."""
