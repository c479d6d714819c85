"""The `handful` command: a thin shell over the API. Numerical libraries load only once a command runs."""
