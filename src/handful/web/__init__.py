"""The two local servers: one to label, one to predict."""
