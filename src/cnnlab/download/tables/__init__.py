"""Find the tables and lists that name a dataset's images, in any format."""
