"""What people read: the lines in the terminal, and pages that work offline."""
