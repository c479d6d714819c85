"""Reading: any source becomes a Table of raw cells, and a Schema turns that into a Dataset."""
