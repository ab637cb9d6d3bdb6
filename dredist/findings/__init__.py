"""What happened and where: searching, counting and wording slices of a table, and rules that ignore them."""
