"""Reading a person's fields from what an operator typed, or a spreadsheet saved."""
