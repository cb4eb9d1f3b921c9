"""The terms that every layer shares: shapes, rules and errors. No I/O."""
